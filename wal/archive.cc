#include "wal/archive.h"

#include <algorithm>
#include <charconv>

#include "base/block_file.h"
#include "base/checksum.h"
#include "base/coding.h"
#include "base/error.h"
#include "base/quote.h"
#include "wal/record_batch.h"

namespace baton::wal {
namespace {

constexpr int kArchiveFormat = 2;

std::string ArchiveFileName(Position start) { return fmt::format("{:020}.log", start); }

std::string HeaderOf(const Archive& archive, Position start, int format) {
  std::string header;
  PutString(header, "archive");
  PutVarint(header, format);
  PutFixed(header, archive.id);
  PutFixed(header, start);
  return header;
}

// Where a block's first record starts, or without one, the position that the block reaches. The
// records of all earlier blocks end at or before this.
Position StartOfBlock(std::string_view block) {
  Decoder decoder(block);
  const Position end = decoder.Varint();
  if (decoder.done()) return end;
  const Position first_end = decoder.Varint();
  return first_end - sizeof(RecordHeader) - decoder.String().size();
}

// Reads a file to its end, to damage that matters, or until there is enough.
class ArchiveFile {
 public:
  ArchiveFile(const Archive& archive, Position start)
      : blocks_(*archive.files, archive.PathOf(start)),
        archive_(archive),
        start_(start),
        end_(start) {}

  Status Read(Position needed_after, const RecordVisitor& visit,
              const std::function<bool(Position)>& enough) {
    const auto header = blocks_.Next();
    BATON_TRY(header);
    if (*header != HeaderOf(archive_, start_, kArchiveFormat) &&
        *header != HeaderOf(archive_, start_, 1)) {
      return blocks_.Damage("the header does not fit the file's name, or has a newer format");
    }
    while (!enough || !enough(end_)) {
      const auto block = NextBlock(needed_after);
      BATON_TRY(block);
      if (!*block) break;
      Decoder decoder(**block);
      const Position end = decoder.Varint();
      if (!decoder.ok() || end <= end_) return blocks_.Damage("a block is out of order");
      Position last = end_;
      const Status visited = VisitBatch(decoder.rest(), [&](std::string_view payload, Position at) {
        if (at <= std::exchange(last, at) || at > end) {
          return Error(Code::kCorruption, "a record is out of order");
        }
        return visit(payload, at);
      });
      if (!visited.ok()) return blocks_.Damage(visited.message());
      end_ = end;
    }
    return {};
  }

  // After a failure: whether a crash could explain it.
  bool torn() const { return torn_; }

  Position end() const { return end_; }

 private:
  // Passes over damage only if the block behind it proves that no needed record was lost.
  Result<std::optional<std::string>> NextBlock(Position needed_after) {
    auto block = blocks_.Next();
    if (block.status().code() != Code::kCorruption) return block;
    const Result<bool> goes_on = blocks_.SkipDamage();
    BATON_TRY(goes_on);
    torn_ = !*goes_on;
    if (torn_) return block;
    auto later = blocks_.Next();
    BATON_TRY(later);
    if (*later && StartOfBlock(**later) <= needed_after) return later;
    return block;
  }

  BlockReader blocks_;
  const Archive& archive_;
  const Position start_;
  Position end_;
  bool torn_ = false;
};

}  // namespace

Path Archive::directory() const { return root / fmt::format("{:016x}", id); }

Path Archive::PathOf(Position start) const { return directory() / ArchiveFileName(start); }

Result<std::vector<Position>> Archive::List() const {
  const auto names = files->List(directory());
  BATON_TRY(names);
  std::vector<Position> starts;
  for (const std::string& name : *names) {
    Position start = 0;
    std::from_chars(name.data(), name.data() + name.size(), start);
    if (name == ArchiveFileName(start)) starts.push_back(start);
  }
  return starts;
}

std::string Archive::EncodeHeader(Position start) const {
  return HeaderOf(*this, start, kArchiveFormat);
}

std::string Archive::EncodeRecords(std::string_view batch, Position end) {
  std::string payload;
  PutVarint(payload, end);
  return payload.append(batch);
}

Result<ArchiveEnd> ReadArchive(const Archive& archive, Position from, const RecordVisitor& visit,
                               const std::function<bool(Position)>& enough) {
  const Result<std::vector<Position>> starts = archive.List();
  BATON_TRY(starts);
  ArchiveEnd end{from};
  const RecordVisitor visit_new = [&](std::string_view payload, Position at) {
    return at > end.position ? visit(payload, at) : Status();
  };

  auto start = std::ranges::upper_bound(*starts, from);
  if (start != starts->begin()) --start;
  for (; start != starts->end() && !(enough && enough(end.position)); ++start) {
    if (*start > end.position) {
      BATON_TRY(end.torn);
      return Error(Code::kCorruption,
                   "the archive in {} lacks the commits between versions {} and {}",
                   Quote(archive.directory().native()), end.position, *start);
    }
    ArchiveFile file(archive, *start);
    end.torn = file.Read(end.position, visit_new, enough);
    end.position = std::max(end.position, file.end());
    if (end.torn.ok()) continue;
    // A writer that found the file damaged has copied the rest again.
    const bool made_good = start + 1 != starts->end() && start[1] == file.end();
    if (!file.torn() && !made_good) return end.torn;
  }
  return end;
}

Result<ArchiveFileEnd> FindEndOfArchiveFile(const Archive& archive, Position start) {
  ArchiveFile file(archive, start);
  ArchiveFileEnd end;
  const auto note = [&end](std::string_view payload, Position at) {
    end.last_record = at;
    end.last_checksum = Checksum(payload);
    return Status();
  };
  const Status read = file.Read(start, note, {});
  if (read.code() != Code::kCorruption) BATON_TRY(read);
  end.position = file.end();
  return end;
}

}  // namespace baton::wal
