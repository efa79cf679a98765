#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "wal/reader.h"
#include "wal/segments.h"

namespace baton::wal {

// Makes stretches of the stream durable, as frames in segment files.
//
// Threads:   one at a time, except for the methods that say otherwise.
// Invariant: after a failure nobody knows what the file holds, and the writer is never used again.
//            Only Resume may be repeated, if it failed for lack of room.
class Writer {
 public:
  // Fills `out` with `bytes` of the stream, starting at `from`.
  using Source = std::function<void(Position from, std::size_t bytes, char* out)>;

  // Where the synced frames end.
  struct Tip {
    Place place;
    Position position = 0;
  };

  // On a file system that copies on write, even overwriting can find the disk full. Then this is
  // called with the cause, and the write is tried again if it returns true.
  using AwaitRoom = std::function<bool(const Status& cause)>;

  // Syncs what the last run left.
  static Result<std::unique_ptr<Writer>> Open(const Location& log, const LogState& state,
                                              Segments::Options options, WaitStats& stats);

  // Comes first. Records that positions go on from start().
  Status Resume(const AwaitRoom& await_room) {
    return WriteRecords(FrameHeader::kResume, start_, start_, {}, await_room);
  }

  // Writes and syncs the stream from end() to `to`, a record boundary. With nothing to write that
  // is a seal: an empty frame whose only job is to show that the flush before it was synced.
  Status Flush(Position to, const Source& source, const AwaitRoom& await_room) {
    return WriteRecords(0, end_, to, source, await_room);
  }

  // In a cluster, in place of those two: writes and syncs an EntryBatch, and says where it begins.
  struct Entries {
    std::string bytes;
    Position start;
    Position end;
    Position needed_until;  // As in Segment.
  };
  Status FlushEntries(const Entries& entries, Place& place, const AwaitRoom& await_room);

  // Makes the next flush start a new segment, though this one has room.
  void LeaveSegment() { leaving_ = true; }

  bool out_of_room() const { return file_ != nullptr && file_->out_of_room(); }
  Position end() const { return end_; }

  // Any thread. The position at which the segment being written would be full, padding aside.
  Position segment_limit() const { return segment_limit_.load(); }
  Position start() const { return start_; }
  RunId run() const { return run_; }
  Tip tip() const;
  Segments& segments() const { return *segments_; }
  const Location& location() const { return log_; }

 private:
  Writer(Location log, Position end, Position start, std::unique_ptr<Segments> segments);

  // What all the frames of one flush share.
  struct Job {
    std::uint32_t flags;
    Position from;
    Position to;
    const Source& source;
    Position durable;  // For the headers.
    Position end;      // Of the log, afterwards.
    Position needed_until;
  };

  Status WriteRecords(std::uint32_t flags, Position from, Position to, const Source& source,
                      const AwaitRoom& await_room) {
    return StatusOf(WriteFlush({flags, from, to, source, end_, to, to}, await_room));
  }
  // Gives where its first frame lies.
  Result<Place> WriteFlush(Job job, const AwaitRoom& await_room);
  // Writes and syncs as much of a flush as the segment holds, and gives where that ends. A failure
  // leaves the writer as it was.
  Result<Position> WriteFrames(Job job);
  Status SwitchTo(const Segment& segment);

  const Location log_;
  const std::unique_ptr<Segments> segments_;
  const Position start_;
  const RunId run_;
  Segment segment_;
  std::vector<Segment> filled_;  // By the flush under way.
  std::unique_ptr<File> file_;
  bool leaving_ = false;
  Position end_;
  std::atomic<Position> segment_limit_ = 0;
  std::vector<Block> buffer_;

  mutable std::mutex tip_mutex_;  // A leaf.
  Tip tip_;
};

}  // namespace baton::wal
