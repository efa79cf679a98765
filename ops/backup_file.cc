#include "ops/backup_file.h"

#include <utility>

#include "base/coding.h"
#include "base/error.h"
#include "base/quote.h"
#include "txn/commit/commit_record.h"
#include "wal/record_batch.h"

namespace baton {
namespace {

constexpr std::string_view kBackupKind = "backup";
constexpr std::uint64_t kBackupFormat = 2;

// The first byte of each block after the header.
constexpr char kKeysBlock = 1;
constexpr char kEndBlock = 2;

}  // namespace

BackupEncoder::BackupEncoder(const BackupHeader& header) : batch_(1, kKeysBlock) {
  std::string payload;
  PutString(payload, kBackupKind);
  PutVarint(payload, kBackupFormat);
  PutFixed(payload, header.log);
  PutFixed(payload, header.version);
  PutFixed(payload, header.time);
  header_ = blocks_.Encode(payload);
}

void BackupEncoder::Add(const Row& row) {
  record_.clear();
  BeginCommitRecord(record_, 0);
  AppendMutation(record_, {Mutation::Kind::kPut, row.space, row.key, *row.value, row.expires_at,
                           row.metadata});
  wal::AppendToBatch(batch_, record_, row.commit);
  ++count_;
}

std::string BackupEncoder::Take() {
  std::string block = blocks_.Encode(batch_);
  batch_.resize(1);
  return header_.empty() ? block : std::exchange(header_, {}) + block;
}

std::string BackupEncoder::Finish() {
  const std::string rest = Take();
  std::string end(1, kEndBlock);
  PutVarint(end, count_);
  return rest + blocks_.Encode(end);
}

Result<BackupReader> BackupReader::Open(FileSystem& files, const Path& path) {
  auto input = files.OpenInput(path);
  BATON_TRY(input);
  BackupReader reader(BlockReader(*std::move(input), path));
  const auto block = reader.blocks_.Next();
  BATON_TRY(block);
  if (!*block) return reader.blocks_.Damage("the file is cut short");
  Decoder decoder(**block);
  if (decoder.String() != kBackupKind) {
    return Error(Code::kInvalidArgument, "{} is not a backup", Quote(path.native()));
  }
  if (const std::uint64_t format = decoder.Varint(); format == 0 || format > kBackupFormat) {
    return Error(Code::kInvalidArgument,
                 "backup {} has format {}, and this server reads formats 1 to {}",
                 Quote(path.native()), format, kBackupFormat);
  }
  reader.header_ = {decoder.Fixed<wal::LogId>(), decoder.Fixed<Position>(),
                    decoder.Fixed<UnixMillis>()};
  if (!decoder.ok() || !decoder.done()) return reader.blocks_.Damage("the header is malformed");
  return reader;
}

Status BackupReader::Read(const wal::RecordVisitor& visit) {
  std::uint64_t count = 0;
  const wal::RecordVisitor visit_key = [&](std::string_view record, Position version) {
    ++count;
    if (version > header_.version) {
      return Error(Code::kCorruption, "a key is newer than the backup");
    }
    return visit(record, version);
  };
  while (true) {
    const auto block = blocks_.Next();
    BATON_TRY(block);
    if (!*block) return blocks_.Damage("the file is cut short");
    Decoder decoder(**block);
    const auto kind = decoder.Fixed<char>();
    if (kind == kEndBlock && decoder.Varint() == count) break;
    if (kind != kKeysBlock) return blocks_.Damage("a block is malformed");
    const Status visited = wal::VisitBatch(decoder.rest(), visit_key);
    if (!visited.ok()) return blocks_.Damage(visited.message());
  }
  const auto more = blocks_.Next();
  if (more.status().code() == Code::kIoError) return more.status();
  return more.ok() && !*more ? Status() : blocks_.Damage("something follows the end of the backup");
}

}  // namespace baton
