#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "txn/commit/commit_record.h"
#include "txn/history/history.h"

namespace baton {

// A synced commit record that touches a reader's range. Readers may share the bytes.
struct SharedCommit {
  Position position;
  std::shared_ptr<const std::string> record;
  bool goes_on = false;  // This is not the last of it.
};

// Turns the commits after some position into pages of the events that match a filter. It gathers
// them from the history's files, from the log, or from its owner.
//
// Threads: one at a time. GatherFromDisk runs on the history's thread, and so does TakePage if
//          previous values are wanted.
class ChangeReader {
 public:
  struct Filter {
    KeyRange range;
    bool with_previous = false;
    std::optional<std::string> writer;
    Position until = kNever;  // Included. Only GatherFromDisk heeds this and the writer.
  };

  ChangeReader(History& history, Filter filter, Position after)
      : history_(history), filter_(std::move(filter)), given_(after), gathered_(after) {}

  // Every matching event up to here has been taken, or is in the backlog too.
  Position given() const { return given_; }
  Position gathered() const { return gathered_; }
  bool has_backlog() const { return !backlog_.empty(); }
  // Whether the disk has the rest of a commit that was too large to hold at once.
  bool is_within_commit() const { return gathered_of_next_ > 0; }

  // Both are for an empty backlog. The first adds about `bytes_max` at most, and may add nothing.
  Status GatherFromDisk(std::uint64_t bytes_max);
  // `commits` are all that match through `through`, and may start too early. It takes them.
  void Gather(std::deque<SharedCommit>& commits, Position through);

  // About what the next page will take.
  std::uint64_t NextPageBytes() const;
  // A transaction is split only if it exceeds a page.
  Result<std::vector<KeyEvent>> TakePage();

 private:
  // One call of GatherFromDisk.
  struct Gathering {
    std::uint64_t bytes_left;
    std::uint64_t unread_bytes;  // Bounds the time that it takes to find nothing.
    bool full = false;
    Status failure;
  };

  // Returns whether it has taken all of the commit.
  bool Offer(std::string_view record, Position position, Gathering& gathering);
  Status GatherFromLog(Gathering& gathering);
  std::optional<Mutation> NextMatch(CommitReader& reader) const;

  History& history_;
  const Filter filter_;
  std::deque<SharedCommit> backlog_;   // The matching commits after `given_`, through `gathered_`.
  std::optional<CommitReader> split_;  // What is left of the first, if part of it has been given.
  Position given_;
  Position gathered_;
  std::uint64_t gathered_of_next_ = 0;  // Matching mutations of a commit too large to hold at once.
  std::optional<wal::Cursor> cursor_;
};

// About the most that an event adds to a reply.
std::uint64_t ReplyBytesOf(const KeyEvent& event);

// Adds the event to `bytes`, unless it must start the next page. A page may overshoot by one event,
// but not towards the 4 MiB that stock clients accept, as a value with a previous value could.
bool TryAddToPage(const KeyEvent& event, const Limits& limits, std::uint64_t& bytes);

}  // namespace baton
