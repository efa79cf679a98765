#pragma once

#include <chrono>
#include <optional>

namespace baton::server {

// Decides whether a stream puts off reading its next message until its one write in flight has been
// answered. ReadAheadPolicy is the other exception to reading as soon as the replies are written.
//
// A read that begins during a write's sync costs a packet, which is a quarter of all the work for a
// client that sends one write at a time. But putting the read off would hold up a second request.
// So it is only for clients that have not been sending one, and whose replies have been quick.
//
// Threads: the stream's worker's.
class ReadDelayPolicy {
 public:
  // Whenever a lone write awaits its sync. Now and then it reads at once, to see if that still
  // holds.
  bool ShouldWait() const { return streak_ >= kStreakMin && streak_ % kProbeEvery != 0; }

  // When the message after such a request has come. Nothing if that was before the reply.
  void NoteReply(std::optional<std::chrono::nanoseconds> took) {
    streak_ = took && *took < kQuick ? streak_ + 1 : 0;
  }

 private:
  static constexpr std::chrono::milliseconds kQuick{4};  // Room for a sync and a backlog.
  static constexpr unsigned kStreakMin = 4;
  static constexpr unsigned kProbeEvery = 16;

  unsigned streak_ = 0;  // Such requests in a row.
};

}  // namespace baton::server
