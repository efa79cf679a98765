// A member with its real engine and files: the entries and snapshots that peers send it, and its
// member file. The input is a row of steps, and the member writes and applies after each.

#include <future>

#include "replication/snapshot_files.h"
#include "tests/fuzz/peer_input.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_disk.h"

namespace baton::replication {
namespace {

constexpr std::uint64_t kFuzzedCluster = 7;

void WriteTier(FakeDisk& disk, const Path& folder, const Snapshot& snapshot, Position position) {
  const wal::EntrySummary summary{snapshot.last, snapshot.membership_index,
                                  snapshot.membership.Encode()};
  BATON_CHECK(disk.CreateDirectory(folder).ok());
  const std::unique_ptr<Tier> tier = *Tier::Create(disk, folder, kFuzzedCluster);
  BATON_CHECK(tier->Ingest(SortedRun(), Tier::State{position, 0, {}, summary.Encode()}).ok());
}

// As Newcomer would leave it, but for the id, which that draws at random.
std::unique_ptr<FakeDisk> FoundersDisk() {
  auto disk = std::make_unique<FakeDisk>();
  WriteTier(*disk, "/data/tier", {{1, 1}, FuzzedFounders(3), 1}, 0);
  const std::string format = fmt::format("baton data directory\nformat {}\nid {:016x}\n",
                                         DataDirectory::kFormat, kFuzzedMember);
  BATON_CHECK((*disk->Create("/data/FORMAT", FileSystem::Access::kBytes))->WriteAt(0, format).ok());
  BATON_CHECK(MemberFile::Create(*disk, "/data/CLUSTER", kFuzzedMember, {kFuzzedCluster}).ok());
  BATON_CHECK(DataDirectory::OpenExisting(*disk, "/data")->Install().ok());
  return disk;
}

class FuzzedMember {
 public:
  explicit FuzzedMember(std::unique_ptr<FakeDisk> disk) : disk_(std::move(disk)) { Restart(); }

  ~FuzzedMember() {
    Close();
    for (const auto& [path, size] : disk_->FileSizes()) {
      BATON_CHECK(path.native().starts_with("/data/"));
    }
  }

  bool is_up() const { return node_ != nullptr; }

  void Step(Decoder& input) {
    const unsigned step = input.Fixed<std::uint8_t>();
    const unsigned number = step >> 4;
    switch (step & 15) {
      case 0:
        Restart();
        break;
      case 1:
        clock_.Advance(std::chrono::milliseconds(10 << number));
        node_->Tick();
        database_->maintenance().Sweep();
        break;
      case 2:
        (void)database_->maintenance().Checkpoint();
        break;
      case 3:
        Close();
        ReplaceMemberFile(input);
        Restart();
        break;
      case 4:
        (void)ReceiveSnapshot(number, input);
        break;
      case 5:
        ReceiveCommitted(input.String());
        break;
      case 6:
        Compact();
        break;
      default:
        if (const Result<Message> message = DecodeFrom(number, input.String()); message.ok()) {
          (void)node_->Receive(*message);
        }
    }
    if (is_up() && node_->view()->needs_reload) Restart();
    if (is_up()) RunJobs();
  }

 private:
  void Close() {
    if (is_up()) {
      node_->Stop();
      node_->Seal();
    }
    node_.reset();
    database_.reset();
  }

  // It stays down if it refuses its files.
  void Restart() {
    Close();
    auto database = Database::Open({.directory = "/data",
                                    .log = {.ring_bytes = 64 * kKiB, .segment_bytes = 64 * kKiB},
                                    .range_stamps = 16,
                                    .recovery_threads = 1,
                                    .background_maintenance = false,
                                    .files = disk_.get(),
                                    .clock = &clock_});
    if (!database.ok()) return;
    database_ = *std::move(database);
    auto node = Node::Open({*database_, transport_, clock_, [](Node::Job) {}, [] {}}, {});
    if (node.ok()) node_ = *std::move(node);
  }

  // It waits for flushes and for the leader's fence. If those do not suffice, the member is
  // stopped.
  void Compact() {
    constexpr int kFencesMax = 100;
    const std::future<void> done = std::async(std::launch::async, &Node::Compact, node_.get());
    for (int fences = 0; fences < kFencesMax; ++fences) {
      if (done.wait_for(std::chrono::milliseconds(2)) == std::future_status::ready) return;
      ReceiveCommitted("");
      RunJobs();
    }
    database_->maintenance().WindDown();
    node_->Stop();
  }

  void RunJobs() {
    database_->replica()->log.AwaitRest(false);
    if (std::optional<NodeStorage::Flush> flush = node_->NextFlush()) {
      node_->Write(*std::move(flush));
    }
    while (node_->Apply() || node_->Fetch()) {
    }
  }

  // With the right checksums, and then with any bytes over its start.
  void ReplaceMemberFile(Decoder& input) {
    const MemberFile::State state{kFuzzedCluster, input.Varint(), input.Varint(), input.Varint()};
    BATON_CHECK(MemberFile::Create(*disk_, "/data/CLUSTER", kFuzzedMember, state).ok());
    const std::string_view damage = input.String();
    disk_->Damage("/data/CLUSTER",
                  [damage](std::string& bytes) { bytes.replace(0, damage.size(), damage); });
  }

  // As the next entry. Within a whole message, few changes to a record keep all the lengths right.
  void ReceiveCommitted(std::string_view record) {
    auto payload = std::make_shared<std::string>();
    PutFixed(*payload, static_cast<wal::RecordHeader>(record.size()));
    payload->append(record);
    const EntryId last = database_->replica()->log.CopyIndex().last();
    const Term term = node_->view()->term;
    const LogEntry entry{term, LogEntry::Kind::kData, payload};
    (void)node_->Receive({2, kFuzzedMember, term, AppendRequest{last, last.index + 1, {entry}}});
  }

  // First come the files of a sound tier that fits the message, and then any other chunks.
  Status ReceiveSnapshot(MemberId sender, Decoder& input) {
    const Result<Message> install = DecodeFrom(sender, input.String());
    const Position position = input.Varint();
    Decoder chunks(input.String());
    BATON_TRY(install);
    const auto receiver = SnapshotReceiver::Open(*database_->replica(), *node_);
    BATON_TRY(receiver);
    if (const auto* const request = std::get_if<InstallSnapshot>(&install->body)) {
      FakeDisk senders;
      WriteTier(senders, "/tier", request->snapshot, position);
      for (const auto& [path, size] : senders.FileSizes()) {
        std::string chunk;
        PutString(chunk, path.relative_path().native());
        BATON_CHECK((*receiver)->Add(chunk + *senders.Read(path)).ok());
      }
    }
    while (!chunks.done()) BATON_TRY((*receiver)->Add(chunks.String()));
    return (*receiver)->Finish(*install);
  }

  const std::unique_ptr<FakeDisk> disk_;
  FakeClock clock_;
  LosingTransport transport_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<Node> node_;
};

void FuzzMember(std::string_view bytes) {
  constexpr int kStepsMax = 32;
  static const FakeDisk* const founders = FoundersDisk().release();
  FuzzedMember member(founders->AfterKill());
  BATON_CHECK(member.is_up());
  Decoder input(bytes);
  for (int i = 0; i < kStepsMax && !input.done() && member.is_up(); ++i) member.Step(input);
}

}  // namespace
}  // namespace baton::replication

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  baton::replication::FuzzMember({reinterpret_cast<const char*>(data), size});
  return 0;
}
