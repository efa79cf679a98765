#include "server/cluster/cluster_member.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <random>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/not_leader.h"
#include "base/quote.h"
#include "server/cluster/enrollment.h"
#include "server/session/scoped_count.h"
#include "server/session/session.h"

namespace baton::server {
namespace {

using replication::Member;
using replication::View;
using std::chrono::milliseconds;

constexpr milliseconds kPollPause{2};
constexpr milliseconds kChangeTimeMax{3000};
// For open transactions to end before a handover. New ones wait meanwhile.
constexpr milliseconds kOpenTransactionsTimeMax{1000};
// An election is no reason to take a node out of a load balancer.
constexpr milliseconds kLeaderlessAndReadyMax{1500};

bool HasCommitted(const View& view, std::string_view name) {
  return std::ranges::count(view.committed.members(), name, &Member::name) > 0;
}

std::string_view PortOf(std::string_view address) { return address.substr(address.rfind(':') + 1); }

Status CheckFlags(const ClusterOptions& options, const Member& self) {
  if (!options.name.empty() && self.name != options.name) {
    return Error(Code::kInvalidArgument,
                 "--node is {}, but the data directory is that of member {}", Quote(options.name),
                 Quote(self.name));
  }
  // A proxy may stand between them.
  if (!options.address.empty() && PortOf(options.address) != PortOf(self.address)) {
    spdlog::warn("this node listens on {}, but the others look for it at {}", options.address,
                 Quote(self.address));
  }
  return {};
}

}  // namespace

ClusterMember::ClusterMember(ClusterOptions options,
                             std::unique_ptr<grpc::ServerCompletionQueue> queue,
                             const Workers& workers)
    : options_(std::move(options)), workers_(workers), loop_(std::move(queue)) {}

Status ClusterMember::Enroll(const DatabaseOptions& database) {
  return server::Enroll(database, options_, peers_);
}

Status ClusterMember::Start(Database& database) {
  replication::NodeOptions node_options = options_.node;
  node_options.raft.seed = std::random_device()();
  auto threads = replication::NodeThreads::Start({database, peers_, loop_, [this] { OnChange(); }},
                                                 node_options);
  BATON_TRY(threads);
  const auto view = (*threads)->node().view();
  if (const Member* const self = view->Find(view->self)) BATON_TRY(CheckFlags(options_, *self));
  threads_ = *std::move(threads);
  node_ = &threads_->node();
  peers_.Start(*database.replica(), node());
  OnChange();
  return {};
}

void ClusterMember::Close() {
  if (node_ != nullptr) node().Stop();
  peers_.Close();
}

std::shared_ptr<const View> ClusterMember::view() const {
  return node_ != nullptr ? node().view() : nullptr;
}

std::string ClusterMember::leader_address() const {
  const auto now = view();
  const Member* const leader = now != nullptr ? now->Find(now->leader) : nullptr;
  return leader != nullptr && leader->id != now->self ? leader->address : "";
}

std::string ClusterMember::referral() const {
  const auto now = view();
  const Member* const successor = now != nullptr ? now->Find(now->successor) : nullptr;
  return successor != nullptr ? successor->address : leader_address();
}

milliseconds ClusterMember::leaderless_for() const {
  const Instant since = leaderless_since_;
  if (since == Instant()) return milliseconds::max();
  const Instant now = Clock::System().Now();
  return std::chrono::floor<milliseconds>(now - std::min(now, since));
}

bool ClusterMember::is_ready() const {
  const auto now = view();
  const Member* const self = now != nullptr ? now->Find(now->self) : nullptr;
  return self != nullptr && self->is_voter && now->is_caught_up &&
         leaderless_for() < kLeaderlessAndReadyMax;
}

// The node calls this under its mutex, which the loop may be waiting for. So the workers are told
// directly.
Detached ClusterMember::OnChange() {
  const ScopedCount under_way(loop_.under_way);
  for (const std::unique_ptr<Worker>& worker : workers_) worker->FollowCluster();
  co_await loop_.Yield();
  const auto now = view();
  if (now == nullptr) co_return;
  if (now->leader != 0) {
    leaderless_since_ = Instant::max();
  } else if (leaderless_since_.load() == Instant::max()) {
    leaderless_since_ = Clock::System().Now();
  }
  if (now->ended.ok()) LogChanges(*now);
  logged_ = now;
  peers_.FollowMembers();
}

void ClusterMember::LogChanges(const View& view) {
  if (view.committed != logged_->committed) {
    std::string names;
    for (const Member& member : view.committed.members()) {
      names += fmt::format(" {}{}", Quote(member.name), member.is_voter ? "" : " (standby)");
    }
    spdlog::info("the members of cluster {:016x} are{}", view.cluster, names);
  }
  if (view.tenure != 0 && logged_->tenure == 0) spdlog::info("this node leads term {}", view.term);
  if (view.leader == logged_->leader || view.leader == view.self) return;
  if (const Member* const leader = view.Find(view.leader)) {
    spdlog::info("member {} leads term {}", Quote(leader->name), view.term);
  } else if (view.leader == 0) {
    spdlog::warn("this node knows no leader");
  }
}

Task<bool> ClusterMember::Await(milliseconds time, Condition condition) {
  for (const Instant start = Clock::System().Now(); !condition(*view());) {
    if (Clock::System().Now() - start >= time || !view()->ended.ok()) co_return false;
    co_await loop_.Sleep(kPollPause);
  }
  co_return true;
}

Task<Status> ClusterMember::ChangeMembers(std::function<Status()> begin, Condition is_done) {
  Status begun;
  // The last change may have yet to commit.
  const Condition is_decided = [&](const View& /*view*/) {
    begun = begin();
    return begun.code() != Code::kUnavailable || IsNotLeader(begun);
  };
  co_await Await(kChangeTimeMax / 3, is_decided);
  BATON_CO_TRY(begun);
  const bool has_committed = co_await Await(kChangeTimeMax, is_done);
  if (has_committed) co_return Status();
  co_return Error(Code::kOutcomeUnknown, "the change of members has not committed within {}",
                  FormatDuration(kChangeTimeMax));
}

Task<Status> ClusterMember::AddMember(std::string name, std::string address) {
  BATON_CO_TRY(CheckMemberName(name));
  BATON_CO_TRY(CheckMemberAddress(address));
  co_await loop_.Enter();
  const std::function<Status()> begin = [&] { return node().AddMember(name, address); };
  const Condition is_added = [&](const View& view) { return HasCommitted(view, name); };
  co_return co_await ChangeMembers(begin, is_added);
}

Task<Status> ClusterMember::RemoveMember(std::string name) {
  co_await loop_.Enter();
  const auto before = view();
  if (const Member* const member = before->Find(name);
      member != nullptr && member->id == before->self && before->tenure != 0) {
    // A leader must hand over before it can be removed, and should not do so in vain.
    BATON_CO_TRY(node().CheckOthersHaveQuorum());
    BATON_CO_TRY(co_await HandOver(""));
    co_return NotLeader();  // So the call goes on to the new one.
  }
  const std::function<Status()> begin = [&] { return node().RemoveMember(name); };
  const Condition is_gone = [&](const View& view) { return !HasCommitted(view, name); };
  co_return co_await ChangeMembers(begin, is_gone);
}

Task<> ClusterMember::AwaitOpenTransactions() {
  for (const Instant start = Clock::System().Now();
       Clock::System().Now() - start < kOpenTransactionsTimeMax;) {
    int open = 0;
    for (const std::unique_ptr<Worker>& worker : workers_) {
      co_await worker->Enter();
      for (Session* const session : worker->sessions) {
        session->ForEachTransaction([&open](const Transaction& /*transaction*/) { ++open; });
      }
      open -= worker->held_begins;
    }
    co_await loop_.Enter();
    if (open == 0) co_return;
    co_await loop_.Sleep(kPollPause);
  }
}

Task<Status> ClusterMember::HandOver(std::string name) {
  const ScopedCount under_way(loop_.under_way);
  co_await loop_.Enter();
  BATON_CO_TRY(node().CheckHandOver(name));
  if (const auto now = view(); now->Find(name) == now->Find(now->self)) co_return Status();

  ++handovers_;
  co_await AwaitOpenTransactions();
  const Status begun = node().HandOver(name);
  --handovers_;
  for (const std::unique_ptr<Worker>& worker : workers_) worker->FollowCluster();
  BATON_CO_TRY(begun);

  const Condition is_settled = [](const View& view) {
    return view.tenure != 0 || (view.leader != 0 && view.leader != view.self);
  };
  co_await Await(kChangeTimeMax, is_settled);
  const auto now = view();
  const Member* const leader = now->Find(now->leader);
  if (leader != nullptr && leader->id != now->self && (name.empty() || leader->name == name)) {
    co_return Status();
  }
  co_return Error(Code::kUnavailable, "{} has not taken over the lead",
                  name.empty() ? "another member" : Quote(name));
}

Task<Status> ClusterMember::Compact(Position floor, std::stop_token stop) {
  co_await loop_.Enter();
  const auto before = view();
  BATON_CO_TRY(node().RequestCompaction(floor));
  const auto has_failed = [&](const View& view) {
    return !view.compaction_failure.ok() && view.compaction_tries > before->compaction_tries;
  };
  const Condition has_ended = [&](const View& view) {
    return view.compacted >= floor || has_failed(view) || view.tenure != before->tenure ||
           stop.stop_requested();
  };
  co_await Await(kDurationMax, has_ended);
  const auto after = view();
  if (after->compacted >= floor) co_return Status();
  if (has_failed(*after)) co_return after->compaction_failure;
  co_return Error(Code::kUnavailable, "the compaction was interrupted; run it again");
}

}  // namespace baton::server
