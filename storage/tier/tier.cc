#include "storage/tier/tier.h"

#include <fmt/format.h>
#include <rocksdb/db.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <string>
#include <utility>

#include "base/coding.h"
#include "base/error.h"
#include "base/quote.h"
#include "base/units.h"
#include "storage/tier/tier_files.h"

namespace baton {
namespace {

// Sorts after every space. Its value is the owner and the State.
constexpr std::string_view kStateKey = "\xffstate";
constexpr std::string_view kConsensusKey = "\xffstate/consensus";

constexpr std::uint64_t kPartBytesMin = 64 * kKiB;

// A key above `low` and not above `high`, about halfway, or an empty one if there is none.
std::string KeyBetween(std::string_view low, std::string_view high) {
  if (low >= high) return {};
  const auto [in_low, in_high] = std::ranges::mismatch(low, high);
  const int below = in_low == low.end() ? 0 : static_cast<unsigned char>(*in_low);
  const int above = static_cast<unsigned char>(*in_high);
  return std::string(high.begin(), in_high) + static_cast<char>((below + above + 1) / 2);
}

std::string NameOfTier(const Path& directory) { return "the tier in " + Quote(directory.native()); }

Status Check(const rocksdb::Status& status, std::string_view verb, const Path& directory) {
  if (status.ok()) return {};
  return FromRocksDb(status, fmt::format("{} {}", verb, NameOfTier(directory)));
}

// No version is 0, so that can mark a value which has metadata.
void PutStored(std::string& out, const Row& row) {
  {
    Encoder header(out, 1 + kMetadataBytesMax + 2 * kVarintBytesMax);
    if (IsWorthStoring(row.metadata)) {
      header.Varint(0);
      PutMetadata(header, row.metadata);
    }
    header.Varint(row.commit);
    header.Varint(row.expires_at);
  }
  out.append(*row.value);
}

// Nothing if it is malformed.
std::optional<Row> ParseStored(std::string_view key, std::string_view stored, Position position) {
  Decoder decoder(stored);
  Metadata metadata;
  Position commit = decoder.Varint();
  if (commit == 0 && TakeMetadata(decoder, metadata)) commit = decoder.Varint();
  const auto expires_at = static_cast<UnixMillis>(decoder.Varint());
  if (!decoder.ok() || commit == 0 || expires_at < 0 || commit > position || key.size() < 2 ||
      key.size() > 1 + Record::kKeyBytesMax || decoder.rest().size() > Version::kValueBytesMax ||
      static_cast<std::uint8_t>(key[0]) >= kStoredSpaceCount) {
    return std::nullopt;
  }
  return Row{static_cast<KeySpace>(key[0]), key.substr(1), decoder.rest(), commit, expires_at,
             WithCreation(metadata, commit)};
}

Status Malformed(const Path& directory, std::string_view what) {
  return Error(Code::kCorruption, "could not load the tier in {}: {}", Quote(directory.native()),
               what);
}

}  // namespace

struct Tier::Rocks {
  explicit Rocks(FileSystem& disk) : files(disk), guard(disk) { options.env = guard.env(); }
  ~Rocks() { Close(); }

  void Close() {
    cancel_purge = true;
    const std::scoped_lock lock(purging);
    db.reset();
  }

  FileSystem& files;
  IngestionGuard guard;
  rocksdb::Options options;
  std::unique_ptr<rocksdb::DB> db;
  bool writable = false;
  std::mutex purging;  // Keeps `db` open.
  std::atomic<bool> cancel_purge = false;
};

Tier::Tier(FileSystem& files, Path directory, std::uint64_t owner)
    : directory_(std::move(directory)),
      scratch_(directory_ / "checkpoint.partial"),
      owner_(owner),
      rocks_(std::make_unique<Rocks>(files)) {}

Tier::~Tier() = default;

Status Tier::OpenRocks(Mode mode) {
  rocksdb::Options& options = rocks_->options;
  options.create_if_missing = mode == Mode::kCreate;
  options.error_if_exists = mode == Mode::kCreate;
  rocksdb::BlockBasedTableOptions tables = PortableTableOptions();
  tables.no_block_cache = true;  // Memory is for the data. The kernel's cache serves the past.
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));
  options.compression = rocksdb::kLZ4Compression;
  options.level_compaction_dynamic_level_bytes = true;
  options.max_compaction_bytes = kCompactionBytesMax;
  options.max_open_files = 128;
  options.info_log = NoInfoLog();
  options.max_manifest_file_size = 16 * kMiB;
  options.stats_dump_period_sec = 0;
  // A trickle of writeback, where one great sync would stall the log's.
  options.bytes_per_sync = kMiB;
  // Files are written when the data may have taken all the memory that it is allowed.
  options.writable_file_max_buffer_size = 128 * kKiB;

  rocksdb::DB* db = nullptr;
  rocks_->Close();
  if (mode == Mode::kRead) BATON_TRY(SettleManifest(rocks_->files, directory_));
  const bool only_reads = mode == Mode::kRead || mode == Mode::kVerify;
  const rocksdb::Status opened = only_reads ? rocksdb::DB::OpenForReadOnly(options, directory_, &db)
                                            : rocksdb::DB::Open(options, directory_, &db);
  rocks_->db.reset(db);
  rocks_->writable = opened.ok() && !only_reads;
  if (!opened.ok() && only_reads && FromRocksDb(opened, {}).code() != Code::kOverloaded) {
    if (opened.ToString().find("unsupported format_version: 6 ") != std::string::npos) {
      return Error(Code::kInvalidArgument,
                   "the tier in {} has tables of a newer RocksDB than this server's: take a backup "
                   "with the build that wrote them, and restore that ({})",
                   Quote(directory_.native()), Quote(opened.ToString()));
    }
    const std::vector<std::string> damaged = FindDamagedFiles(rocks_->files, directory_, options);
    if (!damaged.empty()) {
      return Malformed(directory_, fmt::format("found damage in {} ({})", fmt::join(damaged, ", "),
                                               Quote(opened.ToString())));
    }
  }
  return Check(opened, "open", directory_);
}

// It may be a second link to a file that RocksDB has ingested, so it is never written through
// again.
Status Tier::RemoveScratch() const {
  rocksdb::Env& env = *rocks_->options.env;
  if (env.FileExists(scratch_).IsNotFound()) return {};
  return Check(env.DeleteFile(scratch_), "write to", directory_);
}

Result<std::unique_ptr<Tier>> Tier::Create(FileSystem& files, const Path& directory,
                                           std::uint64_t owner) {
  std::unique_ptr<Tier> tier(new Tier(files, directory, owner));
  BATON_TRY(tier->OpenRocks(Mode::kCreate));
  BATON_TRY(tier->Ingest(SortedRun(), State()));
  return tier;
}

Result<std::unique_ptr<Tier>> Tier::Open(FileSystem& files, const Path& directory,
                                         std::uint64_t owner, const Clock& clock) {
  std::unique_ptr<Tier> tier(new Tier(files, directory, owner));
  tier->state_.time = clock.SettledTime();
  // Opening to write needs room, and a full disk must not keep the data from being served.
  BATON_TRY(tier->OpenRocks(Mode::kRead));
  BATON_TRY(tier->ReadState());
  return tier;
}

Status Tier::ReadState() {
  std::string state;
  const rocksdb::Status found = rocks_->db->Get({}, kStateKey, &state);
  // RocksDB takes a record with a damaged length for a torn one, and opens what came before it.
  if (found.IsNotFound()) {
    return Malformed(directory_, "it has no position: its MANIFEST is damaged");
  }
  BATON_TRY(Check(found, "read the position of", directory_));
  Decoder decoder(state);
  const auto stored_owner = decoder.Fixed<std::uint64_t>();
  State stored{decoder.Fixed<Position>(), state_.time};
  if (!decoder.done()) stored.time = decoder.Fixed<UnixMillis>();
  while (!decoder.done()) {
    const auto run = decoder.Fixed<std::uint32_t>();
    stored.runs[run] = decoder.Fixed<Position>();
  }
  if (!decoder.ok() || stored.position > kTierPositionMax) {
    return Malformed(directory_, "its position is malformed");
  }
  if (stored_owner != owner_) {
    return Malformed(directory_, "it belongs to another data directory, or FORMAT is damaged");
  }
  if (stored.position < position()) {
    return Malformed(directory_, "its position has gone back: its MANIFEST is damaged");
  }
  const rocksdb::Status in_cluster = rocks_->db->Get({}, kConsensusKey, &stored.consensus);
  if (!in_cluster.IsNotFound()) BATON_TRY(Check(in_cluster, "read the position of", directory_));
  position_ = stored.position;
  state_ = std::move(stored);
  return {};
}

bool Tier::is_open() const { return rocks_->db != nullptr; }

Tier::Reader::Reader(const Tier& tier)
    : cursor_(tier.rocks_->db->NewIterator({}), NameOfTier(tier.directory_)),
      position_(tier.position()) {}

Result<std::optional<Row>> Tier::Reader::RowIf(const Result<bool>& found) const {
  BATON_TRY(found);
  if (!*found || !cursor_.key().starts_with(static_cast<char>(KeySpace::kUser))) {
    return std::nullopt;
  }
  std::optional<Row> row = ParseStored(cursor_.key(), cursor_.value(), position_);
  if (!row) return cursor_.Malformed();
  return row;
}

Result<std::optional<Row>> Tier::Reader::First(const KeyRange& range, bool reverse) {
  target_.assign(1, static_cast<char>(KeySpace::kUser)).append(reverse ? range.end : range.start);
  if (reverse && range.end.empty()) ++target_.front();
  Result<std::optional<Row>> row =
      RowIf(reverse ? cursor_.SeekBelow(target_) : cursor_.Seek(target_));
  if (row.ok() && *row && !range.Contains((*row)->key)) return std::nullopt;
  return row;
}

Result<Row> Tier::Reader::Find(std::string_view key) {
  target_.assign(1, static_cast<char>(KeySpace::kUser)).append(key);
  const Result<std::optional<Row>> row = RowIf(cursor_.Seek(target_));
  BATON_TRY(row);
  return *row && (*row)->key == key ? **row : Row{KeySpace::kUser, key};
}

// RocksDB knows the sizes of ranges but not where they divide, so halve them until they are small.
std::vector<KeyRange> Tier::Partition(int parts) const {
  const std::unique_ptr<rocksdb::Iterator> rows(rocks_->db->NewIterator({}));
  const auto size_of = [this](const KeyRange& part) {
    const rocksdb::Range range(part.start, part.end);
    std::uint64_t bytes = 0;
    return rocks_->db->GetApproximateSizes(&range, 1, &bytes).ok() ? bytes : 0;
  };
  const auto middle_of = [&rows](const KeyRange& part) -> std::string {
    rows->Seek(part.start);
    if (!rows->Valid()) return {};
    const std::string first = rows->key().ToString();
    rows->SeekForPrev(part.end);
    if (rows->Valid() && rows->key() == part.end) rows->Prev();
    return rows->Valid() ? KeyBetween(first, rows->key().ToStringView()) : "";
  };

  std::vector<KeyRange> done;
  std::vector<KeyRange> rest = {{"", std::string(kStateKey)}};
  const std::uint64_t target = std::max(size_of(rest.back()) / parts, kPartBytesMin);
  for (int cuts_left = 16 * parts; !rest.empty();) {
    KeyRange part = std::move(rest.back());
    rest.pop_back();
    const std::string middle = cuts_left > 0 && size_of(part) > target ? middle_of(part) : "";
    if (middle <= part.start || middle >= part.end) {
      done.push_back(std::move(part));
      continue;
    }
    --cuts_left;
    rest.push_back({middle, part.end});
    rest.push_back({part.start, middle});
  }
  return done;
}

Status Tier::Load(const KeyRange& part, const Visitor& visit) const {
  rocksdb::ReadOptions options;
  const rocksdb::Slice end(part.end);
  options.iterate_upper_bound = &end;
  options.fill_cache = false;
  options.readahead_size = 2 * kMiB;
  const std::unique_ptr<rocksdb::Iterator> rows(rocks_->db->NewIterator(options));

  for (rows->Seek(part.start); rows->Valid(); rows->Next()) {
    const std::string_view key = rows->key().ToStringView();
    const std::optional<Row> row = ParseStored(key, rows->value().ToStringView(), position());
    if (!row) {
      return Malformed(directory_, fmt::format("the entry {} is malformed", QuoteBriefly(key)));
    }
    visit(*row);
  }
  return Check(rows->status(), "load", directory_);
}

Status Tier::PrepareToWrite() {
  if (rocks_->writable) return {};
  if (Status opened = OpenRocks(Mode::kWrite); !opened.ok()) {
    // As on a full disk. The past can still be read.
    if (!OpenRocks(Mode::kRead).ok() || !ReadState().ok()) rocks_->Close();
    return opened;
  }
  Status read = ReadState();
  rocks_->writable = read.ok();
  return read;
}

Status Tier::Ingest(SortedRun run, std::optional<State> state) {
  if (run.empty() && !state) return {};
  BATON_TRY(Stage(run.Sort(), std::move(state)));
  return IngestStaged();
}

Status Tier::Stage(std::span<const SortedRun::Entry* const> sorted, std::optional<State> state) {
  BATON_CHECK(rocks_->writable);
  staged_ = std::move(state);
  Status written = WriteScratch(sorted);
  if (!written.ok()) (void)RemoveScratch();  // On a full disk, the log needs that room.
  return written;
}

Status Tier::IngestStaged() {
  rocksdb::IngestExternalFileOptions ingestion;
  ingestion.move_files = true;
  ingestion.write_global_seqno = false;
  Status status = rocks_->guard.Run([&] {
    return Check(rocks_->db->IngestExternalFile({scratch_}, ingestion), "write to", directory_);
  });
  // RocksDB remembers some errors until it is opened again.
  rocks_->writable = status.ok();
  if (!status.ok()) {
    (void)RemoveScratch();
  } else if (staged_) {
    state_ = *std::move(staged_);
    position_.store(state_.position);
  }
  return status;
}

Status Tier::Purge(std::unique_lock<std::mutex>& turn, const std::stop_token& stop) {
  BATON_CHECK(rocks_->writable);
  rocksdb::CompactRangeOptions everything;
  everything.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForce;
  everything.exclusive_manual_compaction = false;
  everything.canceled = &rocks_->cancel_purge;
  Status outcome;
  {
    const std::scoped_lock keep_open(rocks_->purging);
    rocks_->cancel_purge = false;
    const std::stop_callback on_stop(stop, [&everything] { *everything.canceled = true; });
    turn.unlock();
    const rocksdb::Status compacted = rocks_->db->CompactRange(everything, nullptr, nullptr);
    outcome = compacted.IsManualCompactionPaused()
                  ? Error(Code::kUnavailable, "the compaction was interrupted; run it again")
                  : Check(compacted, "compact", directory_);
  }
  turn.lock();
  return outcome;
}

Status Tier::Reopen() {
  rocks_->writable = false;
  BATON_TRY(PrepareToWrite());
  return rocks_->files.SyncDirectory(directory_);
}

Status Tier::WriteScratch(std::span<const SortedRun::Entry* const> sorted) const {
  const auto check = [this](const rocksdb::Status& status) {
    return Check(status, "write to", directory_);
  };
  BATON_TRY(RemoveScratch());
  rocksdb::SstFileWriter file(rocksdb::EnvOptions(rocks_->options), rocks_->options);
  BATON_TRY(check(file.Open(scratch_)));
  constexpr std::size_t kEntriesAhead = 4;
  std::string stored;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (i + kEntriesAhead < sorted.size()) __builtin_prefetch(sorted[i + kEntriesAhead]);
    const SortedRun::Entry* const entry = sorted[i];
    const Row row = entry->row();
    if (!row.value) {
      BATON_TRY(check(file.Delete(entry->spaced_key())));
      continue;
    }
    stored.clear();
    PutStored(stored, row);
    BATON_TRY(check(file.Put(entry->spaced_key(), stored)));
  }
  if (staged_) {
    stored.clear();
    PutFixed(stored, owner_);
    PutFixed(stored, staged_->position);
    PutFixed(stored, staged_->time);
    for (const auto& [run, end] : staged_->runs) {
      PutFixed(stored, run);
      PutFixed(stored, end);
    }
    BATON_TRY(check(file.Put(kStateKey, stored)));
    if (!staged_->consensus.empty()) BATON_TRY(check(file.Put(kConsensusKey, staged_->consensus)));
  }
  return check(file.Finish());
}

std::uint64_t Tier::bytes_on_disk() const {
  std::uint64_t bytes = 0;
  if (rocks_->db) rocks_->db->GetIntProperty(rocksdb::DB::Properties::kLiveSstFilesSize, &bytes);
  return bytes;
}

Result<std::map<std::string, std::uint64_t>> Tier::LinkFiles(const Path& directory) const {
  rocksdb::DB& db = *rocks_->db;
  std::map<std::string, std::uint64_t> sizes;
  const auto link = [&] {
    std::vector<std::string> live;
    std::uint64_t manifest_bytes = 0;
    BATON_TRY(Check(db.GetLiveFiles(live, &manifest_bytes, false), "list", directory_));
    for (const std::string& path : live) {
      const std::string name = Path(path).filename();
      BATON_TRY(rocks_->files.Link(directory_ / name, directory / name));
      const auto facts = rocks_->files.Inspect(directory / name);
      BATON_TRY(facts);
      // The manifest goes on growing. The rest never change.
      sizes[name] =
          name.starts_with("MANIFEST") ? manifest_bytes : facts->value_or(FileFacts()).bytes;
    }
    return Status();
  };
  BATON_TRY(Check(db.DisableFileDeletions(), "list", directory_));
  const Status linked = link();
  BATON_TRY(Check(db.EnableFileDeletions(), "list", directory_));
  BATON_TRY(linked);
  return sizes;
}

std::vector<std::string> Tier::ListTables() const {
  std::vector<rocksdb::LiveFileMetaData> tables;
  if (rocks_->db) rocks_->db->GetLiveFilesMetaData(&tables);
  std::vector<std::string> names;
  names.reserve(tables.size());
  for (const rocksdb::LiveFileMetaData& table : tables) names.push_back(table.relative_filename);
  return names;
}

Status Tier::VerifyManifest() const {
  const std::vector<std::string> tables = ListTables();
  Tier again(rocks_->files, directory_, owner_);
  again.position_ = position();
  Status verdict = again.OpenRocks(Mode::kVerify);
  if (verdict.ok()) verdict = again.ReadState();
  // A compaction may have deleted files from under it.
  return verdict.ok() || tables != ListTables() ? Status() : AsDamage(verdict);
}

Status Tier::VerifyTable(const std::string& name) const {
  rocks_->files.Uncache(directory_ / name);
  const Status verdict = Check(ReadWholeTable(directory_ / name, rocks_->options),
                               "verify " + name + " of", directory_);
  rocks_->files.Uncache(directory_ / name);
  return verdict.ok() || std::ranges::count(ListTables(), name) == 0 ? Status() : AsDamage(verdict);
}

}  // namespace baton
