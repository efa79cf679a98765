#include "client/src/router.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/not_leader.h"
#include "client/src/address.h"
#include "client/src/credentials.h"

namespace baton::client {
namespace {

// Followers name a dead leader only until they elect another, which takes less than this.
constexpr std::chrono::seconds kElectionTimeMax{2};
// Then a node that was out of reach gets another try.
constexpr std::chrono::seconds kOutOfReachTime{10};
constexpr std::size_t kLearnedMax = 256;

}  // namespace

Router::Router(ClientOptions options)
    : fail_fast_(options.fail_fast),
      given_{std::move(options.address), std::move(options.label), options.timeout,
             std::move(options.security)} {
  const Result<std::vector<Address>> addresses = ParseAddresses(given_.address);
  if (addresses.ok()) {
    given_.address.clear();
    for (const Address& address : *addresses) {
      given_.address += (nodes_.empty() ? "" : ",") + address.target;
      nodes_.push_back({.endpoint = given_, .is_given = true});
      nodes_.back().endpoint.address = address.target;
    }
  } else {
    given_.refusal = addresses.status();
    nodes_.push_back({.endpoint = given_, .is_given = true});
  }
  given_count_ = nodes_.size();
  in_cluster_ = has_list();
  leader_ = &nodes_.front();
}

// Not in its last moments, in which a try would only time out, and so hide the cause.
bool Router::MayTryAgain(const Status& failure, Deadline deadline) const {
  return MayComeBack(failure) && Deadline::clock::now() + 2 * kReconnectPause < WaitUntil(deadline);
}

Target Router::Pick(Destination destination) {
  const std::scoped_lock lock(mutex_);
  if (destination == Destination::kLeader) return {&leader_->endpoint, route_, in_cluster_};
  const Node& node = nodes_[destination == Destination::kAnyNode ? any_node_ : 0];
  return {&node.endpoint, Route::kHere, in_cluster_};
}

void Router::NoteAnswer(const Target& target) {
  const std::scoped_lock lock(mutex_);
  Node& node = NodeOf(target);
  node.has_answered = true;
  node.down_since.reset();
  if (&node == leader_ && target.route == route_) referrer_ = nullptr;
}

std::optional<Deadline> Router::NoteEnd(Destination destination, const Target& target,
                                        const Status& cause, Deadline now) {
  const std::scoped_lock lock(mutex_);
  Node& node = NodeOf(target);
  has_asked_for_members_ = false;
  if (IsNotLeader(cause)) in_cluster_ = true;
  // A node of the cluster's choice may be one that our token must not travel to.
  const bool is_unusable = !node.is_given && cause.code() == Code::kInvalidArgument;
  if (!in_cluster_ || destination == Destination::kFirstAddress ||
      (cause.code() != Code::kUnavailable && !is_unusable)) {
    return std::nullopt;
  }

  node.failed_at = now;
  Node* hinted = nullptr;
  if (IsNotLeader(cause)) {
    node.has_answered = true;
    node.down_since.reset();
    hinted = Learn(*cause.details().leader);
  } else if (!node.down_since) {
    node.down_since = now;
  }

  // Another connection may have moved on already.
  if (destination == Destination::kAnyNode) {
    if (&node == &nodes_[any_node_]) MoveOnToAnyNode(now);
    return nodes_[any_node_].failed_at + kReconnectPause;
  }
  if (&node == leader_ && target.route == route_) MoveOnToLeader(hinted, now);
  if (route_ == Route::kForwarded && target.route != Route::kForwarded) return now;
  return leader_->failed_at + kReconnectPause;
}

bool Router::TakeTurnToAskForMembers() {
  // A token may lack the right to ask, and a server that is alone should not count failures for it.
  const Security& security = given_.security;
  if (!in_cluster_ && !(security.token.empty() && security.token_file.empty())) return false;
  const std::scoped_lock lock(mutex_);
  return !std::exchange(has_asked_for_members_, true);
}

void Router::NoteMembers(std::span<const std::string> addresses) {
  if (addresses.empty()) return;
  const std::scoped_lock lock(mutex_);
  in_cluster_ = true;
  for (Node& node : nodes_) node.is_member = node.is_given;
  for (const std::string& address : addresses) Learn(address);
}

Router::Node& Router::NodeOf(const Target& target) {
  return *std::ranges::find(nodes_, target.endpoint, [](Node& node) { return &node.endpoint; });
}

Router::Node* Router::Learn(const std::string& address) {
  const Result<Address> parsed = ParseAddress(address);
  if (!parsed.ok()) return nullptr;
  for (Node& node : nodes_) {
    if (node.endpoint.address != parsed->target) continue;
    node.is_member = true;
    return &node;
  }
  if (nodes_.size() == given_count_ + kLearnedMax) return nullptr;
  nodes_.push_back({.endpoint = given_});
  nodes_.back().endpoint.address = parsed->target;
  return &nodes_.back();
}

void Router::MoveOnToAnyNode(Deadline now) {
  const auto is_worth_trying = [now](const Node& node) {
    return node.is_given || (node.is_member && !IsOutOfReach(node, now));
  };
  do any_node_ = (any_node_ + 1) % nodes_.size();
  while (!is_worth_trying(nodes_[any_node_]));
}

void Router::MoveOnToLeader(Node* hinted, Deadline now) {
  Node& failed = *leader_;
  Node* const referrer = std::exchange(referrer_, nullptr);
  const bool was_forwarding = std::exchange(route_, Route::kLeader) == Route::kForwarded;
  if (hinted == &failed) hinted = nullptr;

  if (hinted != nullptr && !IsOutOfReach(*hinted, now)) {
    leader_ = hinted;
    referrer_ = &failed;
  } else if (hinted != nullptr && !was_forwarding) {
    MoveOnToForwarder(failed, now);
  } else if (referrer != nullptr && IsOutOfReach(failed, now)) {
    MoveOnToForwarder(*referrer, now);
  } else {
    leader_ = &LongestUntried(/*within_reach=*/!failed.down_since, now);
  }
}

// The list may have the leader under another name, which is better than a detour.
void Router::MoveOnToForwarder(Node& forwarder, Deadline now) {
  const auto untried = std::ranges::find_if(nodes_, [now](const Node& node) {
    return node.is_given && (node.failed_at == Deadline() || now - node.failed_at > kSearchTimeMax);
  });
  leader_ = untried == nodes_.end() ? &forwarder : &*untried;
  if (untried == nodes_.end()) route_ = Route::kForwarded;
}

Router::Node& Router::LongestUntried(bool within_reach, Deadline now) {
  return *std::ranges::min_element(nodes_, {}, [&](const Node& node) {
    const bool is_skipped = !node.is_given && within_reach && IsOutOfReach(node, now);
    return !node.is_member || is_skipped ? kNoDeadline : node.failed_at;
  });
}

// An address that has never worked is probably of another network. One that has worked, or that the
// user gave, is more likely that of a leader which has just died.
bool Router::IsOutOfReach(const Node& node, Deadline now) {
  if (!node.down_since || now - node.failed_at > kOutOfReachTime) return false;
  return (!node.is_given && !node.has_answered) ||
         node.failed_at - *node.down_since >= kElectionTimeMax;
}

}  // namespace baton::client
