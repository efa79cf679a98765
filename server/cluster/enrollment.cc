#include "server/cluster/enrollment.h"

#include <absl/strings/str_join.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/quote.h"
#include "base/run_loop.h"
#include "replication/newcomer.h"

namespace baton::server {
namespace {

using replication::Member;
using replication::Membership;
using replication::Newcomer;

constexpr std::chrono::milliseconds kAskAgainPause{100};
constexpr std::chrono::seconds kTimeToBeCalled{1};  // Members redial ten times as often.

class Enrollment {
 public:
  Enrollment(Newcomer newcomer, const ClusterOptions& options, Peers& peers)
      : newcomer_(std::move(newcomer)), options_(options), peers_(peers) {
    peers_.Introduce(newcomer_.id());
  }

  Status Found();
  Status Join();

 private:
  // Gives nothing if it is worth asking again.
  Result<std::optional<peer::Welcome>> Ask(const std::string& address,
                                           peer::Hello::Purpose purpose);
  void Wait(const std::string& address, std::string why);
  Status CheckIsFounder(const peer::Welcome& welcome, const std::string& name) const;
  Status FollowFounded(const peer::Welcome& welcome);
  bool IsListedIn(const peer::Welcome& welcome) const;

  Newcomer newcomer_;
  const ClusterOptions& options_;
  Peers& peers_;
  RunLoop loop_;
  std::map<std::string, std::string> waiting_for_;
};

void Enrollment::Wait(const std::string& address, std::string why) {
  if (waiting_for_[address] != why) spdlog::info("waiting for {}: {}", Quote(address), why);
  waiting_for_[address] = std::move(why);
  std::this_thread::sleep_for(kAskAgainPause);
}

Result<std::optional<peer::Welcome>> Enrollment::Ask(const std::string& address,
                                                     peer::Hello::Purpose purpose) {
  Result<peer::Welcome> welcome = loop_.Wait(peers_.Ask(address, purpose));
  if (welcome.ok()) return std::optional(*std::move(welcome));
  const Status& failure = welcome.status();
  if (failure.code() != Code::kUnavailable) {
    return Error(failure.code(), "{} refuses this node: {}", Quote(address), failure.message());
  }
  Wait(address, failure.message());
  return std::nullopt;
}

bool Enrollment::IsListedIn(const peer::Welcome& welcome) const {
  return std::ranges::count(welcome.members(), newcomer_.id(), &peer::Identity::id) > 0;
}

Status Enrollment::Found() {
  if (options_.founders.size() > 1) {
    BATON_TRY(newcomer_.CheckUnused());
  } else if (newcomer_.CheckUnused().ok()) {
    // It may have founded a cluster before, which has grown since, and then have lost its data.
    std::this_thread::sleep_for(kTimeToBeCalled);
    if (peers_.is_expected()) return replication::HasAnotherDirectory(options_.name);
  }
  std::vector<Member> founders = {
      {newcomer_.id(), options_.name, options_.founders.at(options_.name), true}};
  std::map<std::string, std::string> unheard = options_.founders;
  unheard.erase(options_.name);
  while (!unheard.empty()) {
    for (const auto& [name, address] : std::map(unheard)) {
      const auto answer = Ask(address, peer::Hello::ASK);
      BATON_TRY(answer);
      if (!*answer) continue;
      const peer::Welcome& welcome = **answer;
      if (welcome.membership_index() != 0) return FollowFounded(welcome);
      if (welcome.founders().empty()) {
        Wait(address, "it is itself waiting to join a cluster");
        continue;
      }
      BATON_TRY(CheckIsFounder(welcome, name));
      founders.push_back({welcome.called().id(), name, address, true});
      unheard.erase(name);
    }
  }
  const Result<Membership> membership = Membership::Of(std::move(founders));
  BATON_TRY(membership);
  spdlog::info("founding cluster {:016x}", ClusterIdOf(*membership));
  return std::move(newcomer_).Found(*membership);
}

Status Enrollment::CheckIsFounder(const peer::Welcome& welcome, const std::string& name) const {
  std::map<std::string, std::string> theirs;
  for (const peer::Identity& founder : welcome.founders()) {
    theirs[founder.name()] = founder.address();
  }
  if (welcome.called().name() == name && theirs == options_.founders) return {};
  return Error(Code::kInvalidArgument,
               "the founders differ: {} has --node {} --peers {}, and this node expects {} there, "
               "with --peers {}",
               Quote(options_.founders.at(name)), QuoteBriefly(welcome.called().name()),
               Quote(absl::StrJoin(theirs, ",", absl::PairFormatter("="))), Quote(name),
               Quote(absl::StrJoin(options_.founders, ",", absl::PairFormatter("="))));
}

// Another founder has been quicker, or else the cluster is long there and this directory is new.
Status Enrollment::FollowFounded(const peer::Welcome& welcome) {
  if (!IsListedIn(welcome)) {
    if (std::ranges::count(welcome.members(), options_.name, &peer::Identity::name) > 0) {
      return replication::HasAnotherDirectory(options_.name);
    }
    return Error(Code::kInvalidArgument,
                 "member {} is of a cluster that has no member {}; start this node with --join",
                 QuoteBriefly(welcome.called().name()), Quote(options_.name));
  }
  std::vector<Member> members;
  for (const peer::Identity& one : welcome.members()) {
    members.push_back({one.id(), one.name(), one.address(), true});
  }
  const Result<Membership> founders = Membership::Of(std::move(members));
  BATON_TRY(founders);
  // Until the first leader is elected, that needs our vote, which only a listed member gives.
  if (ClusterIdOf(*founders) == welcome.cluster()) return std::move(newcomer_).Found(*founders);
  return std::move(newcomer_).Join(welcome.cluster());
}

// It asks until its place has committed, since a leader may be deposed with that entry.
Status Enrollment::Join() {
  BATON_TRY(newcomer_.CheckUnused());
  if (options_.join == options_.address) {
    return Error(Code::kInvalidArgument, "--join names this node, and should name a member");
  }
  for (std::string address = options_.join;;) {
    const auto answer = Ask(address, peer::Hello::JOIN);
    BATON_TRY(answer);
    if (!*answer) {
      address = options_.join;
      continue;
    }
    const peer::Welcome& welcome = **answer;
    if (IsListedIn(welcome)) {
      spdlog::info("joining cluster {:016x}", welcome.cluster());
      return std::move(newcomer_).Join(welcome.cluster());
    }
    if (welcome.leader_address().empty()) {
      Wait(address, "it knows no leader");
    } else if (welcome.leader_address() == welcome.called().address()) {
      Wait(address, "it is making this node a member");
    } else {
      Wait(address, "it does not lead");
      address = welcome.leader_address();
    }
  }
}

}  // namespace

Status Enroll(const DatabaseOptions& database, const ClusterOptions& options, Peers& peers) {
  DatabaseOptions as_newcomer = database;
  // Only a sole founder has a past to archive, or keeps its id.
  if (options.founders.size() != 1) as_newcomer.archive_directory.clear();
  Result<Newcomer> newcomer = Newcomer::Open(std::move(as_newcomer));
  BATON_TRY(newcomer);
  Enrollment enrollment(*std::move(newcomer), options, peers);
  return options.join.empty() ? enrollment.Found() : enrollment.Join();
}

}  // namespace baton::server
