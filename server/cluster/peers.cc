#include "server/cluster/peers.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>
#include <variant>

#include "base/error.h"
#include "base/not_leader.h"
#include "base/quote.h"
#include "server/session/scoped_count.h"

namespace baton::server {
namespace {

using replication::Member;
using replication::Message;
using std::chrono::milliseconds;

// Well within an election timeout, so that a node which has just started hears its leader in time.
constexpr milliseconds kRedialPause{100};
constexpr milliseconds kTimekeepingPause{100};
constexpr int kPausesEachPing = 5;
constexpr int kPausesAfterFailedSnapshot = 20;

bool IsReply(const Message& message) {
  return std::holds_alternative<replication::VoteReply>(message.body) ||
         std::holds_alternative<replication::AppendReply>(message.body) ||
         std::holds_alternative<replication::ConfirmReply>(message.body);
}

peer::Identity IdentityOf(const Member& member) {
  peer::Identity identity;
  identity.set_id(member.id);
  identity.set_name(member.name);
  identity.set_address(member.address);
  return identity;
}

std::string NameAndAddress(const Member& member) {
  return fmt::format("member {} at {}", Quote(member.name), Quote(member.address));
}

}  // namespace

Detached Peers::Introduce(MemberId id) {
  const ScopedCount under_way(loop_.under_way);
  co_await loop_.Enter();
  self_ = id;
}

Detached Peers::Start(Replica& replica, replication::Node& node) {
  const ScopedCount under_way(loop_.under_way);
  co_await loop_.Enter();
  self_ = replica.directory.own_id();
  node_ = &node;
  snapshots_.emplace(loop_, replica, node);
  FollowMembers();
}

Detached Peers::Close() {
  const ScopedCount under_way(loop_.under_way);
  co_await loop_.Enter();
  calls_.CancelAll();
}

Detached Peers::KeepTime() {
  const ScopedCount under_way(loop_.under_way);
  for (int pauses = 1; !calls_.is_closed(); ++pauses) {
    co_await loop_.Sleep(kTimekeepingPause);
    calls_.CancelOverdue();
    if (pauses < kPausesEachPing) continue;
    for (const auto& [id, link] : outgoing_) link->Ping();
    pauses = 0;
  }
}

void Peers::Report(const std::string& who, std::string line) {
  constexpr std::size_t kRememberedMax = 256;
  if (reported_.size() > kRememberedMax) reported_.clear();
  std::string& last = reported_[who];
  if (last == line || calls_.is_closed()) return;
  line.empty() ? spdlog::info("{} answers again", who) : spdlog::warn("{}: {}", who, line);
  last = std::move(line);
}

peer::Identity Peers::Identity() const {
  const auto view = node_ != nullptr ? node_->view() : nullptr;
  const Member* const listed = view != nullptr ? view->Find(self_) : nullptr;
  peer::Identity identity =
      IdentityOf(listed != nullptr ? *listed : Member{self_, options_.name, options_.address});
  identity.set_etcd_address(options_.etcd_address);
  return identity;
}

std::string Peers::EtcdAddressOf(MemberId member) const {
  const std::scoped_lock lock(addresses_mutex_);
  const auto found = etcd_addresses_.find(member);
  return found == etcd_addresses_.end() ? "" : found->second;
}

peer::Hello Peers::HelloFor(peer::Hello::Purpose purpose, MemberId called) const {
  peer::Hello hello;
  hello.set_purpose(purpose);
  *hello.mutable_caller() = Identity();
  hello.set_cluster(node_ != nullptr ? node_->view()->cluster : 0);
  hello.set_called(called);
  return hello;
}

// Sending.

void Peers::Send(Message message) {
  std::unique_lock lock(posted_mutex_);
  posted_.push_back(std::move(message));
  if (posted_.size() > 1) return;
  lock.unlock();
  Distribute();
}

// A message for which there is no call is lost, as it might have been on one.
Detached Peers::Distribute() {
  const ScopedCount under_way(loop_.under_way);
  co_await loop_.Yield();
  std::vector<Message> messages;
  {
    const std::scoped_lock lock(posted_mutex_);
    messages.swap(posted_);
  }
  for (Message& message : messages) {
    const auto& links = IsReply(message) ? incoming_ : outgoing_;
    if (const auto link = links.find(message.to); link != links.end()) {
      link->second->Queue(std::move(message));
    }
  }
  for (const auto* const links : {&outgoing_, &incoming_}) {
    for (const auto& [id, link] : *links) link->Flush();
  }
}

void Peers::SendSnapshot(Message message) { TransferSnapshot(std::move(message)); }

// Calling.

Task<Result<peer::Welcome>> Peers::Ask(std::string address, peer::Hello::Purpose purpose) {
  co_await loop_.Enter();
  OutgoingCall call(calls_, std::move(address));
  std::optional<peer::Welcome> welcome = co_await call.Handshake(HelloFor(purpose, 0));
  const Status ended = co_await call.Finish();
  if (welcome) co_return *std::move(welcome);
  co_return ended.ok() ? Error(Code::kUnavailable, "the handshake was cut off") : ended;
}

Detached Peers::FollowMembers() {
  const ScopedCount under_way(loop_.under_way);
  co_await loop_.Yield();
  if (node_ == nullptr) co_return;
  const auto view = node_->view();
  for (const Member& member : view->members) {
    if (member.id == self_ || member.is_placeholder()) continue;
    if (called_.insert(member.id).second) KeepCalling(member.id);
  }
  for (const auto& [id, link] : outgoing_) {
    if (view->Find(id) == nullptr) link->Cancel();
  }
  // One that has been removed calls again, and so hears of it.
  for (const auto& [id, link] : incoming_) {
    if (committed_.Find(id) != nullptr && view->committed.Find(id) == nullptr) link->Cancel();
  }
  committed_ = view->committed;
}

Detached Peers::KeepCalling(MemberId id) {
  const ScopedCount under_way(loop_.under_way);
  while (!calls_.is_closed()) {
    const auto view = node_->view();
    const Member* const member = view->Find(id);
    if (member == nullptr) break;
    const Status ended = co_await Call(*member);
    if (node_->view()->Find(id) == nullptr) break;
    Report(NameAndAddress(*member), ended.ok() ? "it has ended the call" : ended.message());
    co_await loop_.Sleep(kRedialPause);
  }
  called_.erase(id);
}

Task<Status> Peers::Call(const Member& member) {
  OutgoingCall call(calls_, member.address);
  const std::optional<peer::Welcome> welcome =
      co_await call.Handshake(HelloFor(peer::Hello::CONSENSUS, member.id));
  Status conduct;
  if (welcome) {
    Report(NameAndAddress(member), "");
    CheckStillMember(*welcome);
    {
      const std::scoped_lock lock(addresses_mutex_);
      etcd_addresses_[member.id] = welcome->called().etcd_address();
    }
    Link link(call, Link::End::kCaller, member.id, *node_);
    outgoing_[member.id] = &link;
    conduct = co_await link.Run();
    outgoing_.erase(member.id);
  }
  const Status ended = co_await call.Finish();
  co_return conduct.ok() ? ended : conduct;
}

// An id is never added twice. So a list that has committed after one with ours, and lacks it, is
// final.
void Peers::CheckStillMember(const peer::Welcome& welcome) const {
  const auto view = node_->view();
  const auto is_ours = [this](const peer::Identity& member) { return member.id() == self_; };
  if (view->committed.Find(self_) != nullptr &&
      welcome.membership_index() > view->committed_index &&
      std::ranges::none_of(welcome.members(), is_ours)) {
    on_removed_();
  }
}

Detached Peers::TransferSnapshot(Message request) {
  const ScopedCount under_way(loop_.under_way);
  co_await loop_.Yield();
  if (node_ == nullptr) co_return;  // Nothing has been received yet, so this cannot be.
  const auto view = node_->view();
  Result<bool> was_sent_whole = false;
  if (const Member* const member = view->Find(request.to)) {
    spdlog::info("sending a snapshot to {}", NameAndAddress(*member));
    OutgoingCall call(calls_, member->address);
    const std::optional<peer::Welcome> welcome =
        co_await call.Handshake(HelloFor(peer::Hello::SNAPSHOT, member->id));
    if (welcome) was_sent_whole = co_await snapshots_->Send(call, request);
    const Status ended = co_await call.Finish();
    const Status sent = was_sent_whole.ok() ? ended : was_sent_whole.status();
    // It may be closing to load the snapshot before it has said that it has that.
    spdlog::log(sent.ok() ? spdlog::level::info : spdlog::level::warn, "the snapshot for {} {}",
                NameAndAddress(*member),
                sent.ok() ? "has arrived" : "ended early: " + sent.message());
    for (int i = 0; !sent.ok() && i < kPausesAfterFailedSnapshot && !calls_.is_closed(); ++i) {
      co_await loop_.Sleep(kTimekeepingPause);
    }
  }
  node_->OnSnapshotEnded(request.to, request.term, was_sent_whole.ok() && *was_sent_whole);
}

// Answering.

Detached Peers::Listen(RawService<peer::Peer>& service) {
  const ScopedCount under_way(loop_.under_way);
  co_await loop_.Enter();
  if (!std::exchange(keeps_time_, true)) KeepTime();
  IncomingCall call(calls_);
  const bool has_arrived = co_await call.Accept(service);
  if (!has_arrived) co_return;
  Listen(service);
  Status outcome = co_await Answer(call);
  co_await call.Finish(std::move(outcome));
}

Task<Status> Peers::Answer(IncomingCall& call) {
  const Result<peer::Hello> hello = co_await call.Challenge();
  if (hello.ok() && hello->purpose() == peer::Hello::CONSENSUS) is_expected_ = true;
  const Status allowed = hello.ok() ? CheckCaller(*hello) : hello.status();
  if (!allowed.ok() && allowed.code() != Code::kUnavailable) {
    const std::string host = call.peer().substr(0, call.peer().rfind(':'));
    Report("refused a call from " + Quote(host), allowed.message());
  }
  BATON_CO_TRY(allowed);

  const peer::Identity& caller = hello->caller();
  if (hello->purpose() == peer::Hello::JOIN) {
    const Status joined = node_->Join({caller.id(), caller.name(), caller.address()});
    if (!IsNotLeader(joined)) BATON_CO_TRY(joined);  // Otherwise the welcome says whom to ask.
  }
  const bool is_welcomed = co_await call.Welcome(Describe());
  if (is_welcomed && hello->purpose() == peer::Hello::CONSENSUS) {
    co_return co_await Converse(call, caller.id());
  }
  if (is_welcomed && hello->purpose() == peer::Hello::SNAPSHOT) {
    spdlog::info("receiving a snapshot from member {}", QuoteBriefly(caller.name()));
    co_return co_await snapshots_->Receive(call, caller.id());
  }
  co_return Status();
}

Status Peers::CheckCaller(const peer::Hello& hello) const {
  if (self_ == 0 || (node_ == nullptr && hello.purpose() != peer::Hello::ASK)) {
    return Error(Code::kUnavailable, "it is loading its data, or has yet to join a cluster");
  }
  const peer::Identity& caller = hello.caller();
  if (hello.purpose() == peer::Hello::ASK) return {};
  if (hello.purpose() == peer::Hello::JOIN) {
    BATON_TRY(CheckMemberName(caller.name()));
    return caller.address().empty() ? Status() : CheckMemberAddress(caller.address());
  }
  const std::string own_name = Quote(Identity().name());
  if (const std::uint64_t cluster = node_->view()->cluster; hello.cluster() != cluster) {
    return Error(Code::kPermissionDenied, "{} is of cluster {:016x}, and {} of cluster {:016x}",
                 QuoteBriefly(caller.name()), hello.cluster(), own_name, cluster);
  }
  if (hello.called() == self_) return {};
  return Error(Code::kPermissionDenied,
               "{} expects another member, or another data directory, where {} listens",
               QuoteBriefly(caller.name()), own_name);
}

peer::Welcome Peers::Describe() const {
  peer::Welcome welcome;
  *welcome.mutable_called() = Identity();
  if (node_ == nullptr) {
    for (const auto& [name, address] : options_.founders) {
      *welcome.add_founders() = IdentityOf({0, name, address});
    }
    return welcome;
  }
  const auto view = node_->view();
  welcome.set_cluster(view->cluster);
  for (const Member& member : view->committed.members()) {
    *welcome.add_members() = IdentityOf(member);
  }
  welcome.set_membership_index(view->committed_index);
  if (const Member* const leader = view->Find(view->leader)) {
    welcome.set_leader_address(leader->address);
  }
  return welcome;
}

Task<Status> Peers::Converse(IncomingCall& call, MemberId caller) {
  Link link(call, Link::End::kCalled, caller, *node_);
  if (Link* const earlier = std::exchange(incoming_[caller], &link)) earlier->Cancel();
  Status conduct = co_await link.Run();
  if (const auto listed = incoming_.find(caller);
      listed != incoming_.end() && listed->second == &link) {
    incoming_.erase(listed);
  }
  co_return conduct;
}

}  // namespace baton::server
