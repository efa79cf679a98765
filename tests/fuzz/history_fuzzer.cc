// History files, and the reads of the past that go through them. The input is a recipe for the
// entries of two files, which RocksDB gives valid checksums, and for damage to those afterwards.

#include <rocksdb/sst_file_writer.h>

#include <map>

#include "base/coding.h"
#include "base/run_loop.h"
#include "storage/history/history_file_writer.h"
#include "storage/history/history_format.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_disk.h"
#include "txn/database.h"
#include "txn/history/history_listing.h"

namespace baton {
namespace {

constexpr std::uint64_t kFuzzedOwner = 7;
constexpr Position kFirstFileEnd = 50;
constexpr Position kSecondFileEnd = 100;
constexpr int kPagesMax = 10'000;  // More than an input has changes.

void WriteHistoryFile(Decoder recipe, FakeDisk& disk, const HistoryFolder& folder, Position end) {
  std::map<std::string_view, std::string> entries;
  std::string& summary = entries[history_format::kSummary];
  for (const std::uint64_t field :
       {kFuzzedOwner, recipe.Varint(), end, recipe.Varint(), recipe.Varint(), recipe.Varint()}) {
    PutFixed(summary, field);
  }
  const std::uint64_t damaged_at = recipe.Varint();
  const auto flipped_bits = recipe.Fixed<char>();
  while (!recipe.done()) {
    std::string& contents = entries[recipe.String()];
    contents = recipe.String();
  }

  rocksdb::SstFileWriter table(rocksdb::EnvOptions(), folder.options());
  BATON_CHECK(table.Open(folder.PathOf(end)).ok());
  for (const auto& [entry, contents] : entries) BATON_CHECK(table.Put(entry, contents).ok());
  BATON_CHECK(table.Finish().ok());
  disk.Damage(folder.PathOf(end), [&](std::string& bytes) {
    char& byte = bytes[damaged_at % bytes.size()];
    byte = static_cast<char>(byte ^ flipped_bits);
  });
}

class FuzzedHistory {
 public:
  FuzzedHistory() {
    const OneShot put{.operations = {Operation::Put("present", "")}};
    while (database_->durable() < kSecondFileEnd) {
      BATON_CHECK(loop_.Wait(database_->one_shots().Apply(put, {&loop_})).ok());
    }
    BATON_CHECK(tier_->Ingest(SortedRun(), Tier::State{kSecondFileEnd}).ok());
  }

  void Run(Decoder input) {
    const Position at = input.Varint() % kSecondFileEnd;
    const auto time = static_cast<UnixMillis>(input.Varint());
    const std::string key(input.String());
    FakeDisk disk;
    const HistoryFolder folder(disk, "/history", kFuzzedOwner);
    BATON_CHECK(disk.CreateDirectory(folder.path()).ok());
    WriteHistoryFile(Decoder(input.String()), disk, folder, kFirstFileEnd);
    WriteHistoryFile(Decoder(input.rest()), disk, folder, kSecondFileEnd);

    Status damage;
    HistoryStore store(folder, *HistoryStore::OpenChain(folder, kSecondFileEnd, damage), *tier_);
    History history(database_->history().env(), &store, [] { return Status(); });
    Read(history, key, When::Version(at));
    Read(history, key, When::Time(time));
    for (const auto& file : store.files()) (void)file->Verify();
    if (store.files().size() == 2 && !store.Merge(0).ok()) return;
    if (store.RaiseFloor(at).ok()) Read(history, key, When::Version(at));
  }

 private:
  void Read(History& history, const std::string& key, When when) {
    const Caller caller{&loop_};
    (void)loop_.Wait(history.Get(key, when, caller));
    for (const bool reverse : {false, true}) {
      for (ScanOptions scan{.reverse = reverse}; !scan.range.empty();) {
        const Result<Page> page = loop_.Wait(history.Scan(scan, when, caller));
        if (!page.ok() || !page->more) break;
        BATON_CHECK(scan.range.Contains(page->items.back().key));
        scan.range.ResumeAfter(page->items.back().key, reverse);
      }
    }
    const When end = When::Version(kSecondFileEnd);
    for (const std::string& only : {key, std::string()}) {
      HistoryListing listing(history, {.key = only, .after = when, .until = end}, caller);
      for (int pages = 0; !listing.done() && loop_.Wait(listing.Next()).ok(); ++pages) {
        BATON_CHECK(pages < kPagesMax);
      }
    }
  }

  FakeDisk disk_;
  FakeClock clock_;
  RunLoop loop_;
  // For what a History needs beside its store. Pages are small, so that short inputs fill several.
  const std::unique_ptr<Database> database_ =
      *Database::Open({.directory = "/data",
                       .limits = {.page_bytes = 8},
                       .log = {.ring_bytes = 64 * kKiB, .segment_bytes = 64 * kKiB},
                       .background_maintenance = false,
                       .files = &disk_,
                       .clock = &clock_});
  const std::unique_ptr<Tier> tier_ = *Tier::Create(disk_, "/tier", kFuzzedOwner);
};

}  // namespace
}  // namespace baton

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static auto* const history = new baton::FuzzedHistory;
  history->Run(baton::Decoder({reinterpret_cast<const char*>(data), size}));
  return 0;
}
