#include "replication/newcomer.h"

#include "base/checksum.h"
#include "base/error.h"
#include "base/quote.h"

namespace baton::replication {
namespace {

Result<std::unique_ptr<Tier>> OpenWholeTier(const DataDirectory& directory) {
  auto tier = Tier::Open(directory.files(), directory.tier_path(), directory.id());
  BATON_TRY(tier);
  // The log is about to be dropped.
  BATON_TRY(wal::Replay(directory.log(), (*tier)->position(), [](std::string_view, Position) {
    return Error(Code::kUnavailable, "the tier lacks some of the log; start the server again");
  }));
  BATON_TRY((*tier)->PrepareToWrite());
  return tier;
}

Result<std::unique_ptr<Tier>> CreateIncomingTier(const DataDirectory& directory,
                                                 std::uint64_t cluster) {
  BATON_TRY(directory.files().CreateDirectory(directory.incoming_tier_path()));
  BATON_TRY(directory.files().CreateDirectory(DataDirectory::Incoming(directory.history_path())));
  return Tier::Create(directory.files(), directory.incoming_tier_path(), cluster);
}

}  // namespace

std::uint64_t ClusterIdOf(const Membership& founders) {
  if (founders.members().size() == 1) return founders.members().front().id;
  return Checksum(founders.Encode());
}

Result<Newcomer> Newcomer::Open(DatabaseOptions options) {
  if (options.log.durability != wal::Durability::kSync) {
    return Error(Code::kInvalidArgument, "a member of a cluster needs durability sync");
  }
  options.background_maintenance = false;  // So that nothing follows the last checkpoint.
  auto database = Database::Open(options);
  BATON_TRY(database);
  return Newcomer(std::move(options), *std::move(database));
}

Status Newcomer::CheckUnused() const {
  if (database_->is_unused()) return {};
  return Error(Code::kInvalidArgument,
               "{} has data, so it can only found a cluster alone: give --peers just its own name, "
               "and start the others with --join",
               Quote(options_.directory.native()));
}

// The first entry is never in a log. So whoever joins later gets a snapshot, which has any data
// that the founder brought.
Status Newcomer::Found(const Membership& founders) && {
  return Become(ClusterIdOf(founders), {{1, 1}, 1, founders.Encode()});
}

Status Newcomer::Join(std::uint64_t cluster) && { return Become(cluster, {}); }

Status Newcomer::Become(std::uint64_t cluster, const wal::EntrySummary& start) {
  const bool keeps_data = cluster == id_;
  BATON_TRY(keeps_data ? database_->maintenance().Checkpoint() : CheckUnused());
  database_.reset();

  const Result<DataDirectory> directory =
      DataDirectory::OpenExisting(*options_.files, options_.directory);
  BATON_TRY(directory);
  {
    const auto tier =
        keeps_data ? OpenWholeTier(*directory) : CreateIncomingTier(*directory, cluster);
    BATON_TRY(tier);
    Tier::State state = (*tier)->state();
    state.consensus = start.Encode();
    BATON_TRY((*tier)->Ingest(SortedRun(), std::move(state)));
  }
  BATON_TRY(MemberFile::Create(*options_.files,
                               DataDirectory::Incoming(directory->member_file_path()), id_,
                               {.cluster = cluster}));
  return directory->Install();
}

}  // namespace baton::replication
