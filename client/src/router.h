#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "baton/client.h"
#include "client/src/endpoint.h"
#include "client/src/timer.h"

namespace baton::client {

// How long a request without a timeout waits for some node of a cluster to take it.
inline constexpr std::chrono::seconds kSearchTimeMax{5};
// Between two streams to one node.
inline constexpr std::chrono::milliseconds kReconnectPause{100};
inline constexpr Deadline kNoWait = Deadline::min();

// Which node a connection is for. With a server that is alone, all three mean that server.
enum class Destination : std::uint8_t {
  kLeader,
  kAnyNode,       // The first that answers, in the order of the addresses.
  kFirstAddress,  // That node, even while it is down.
};

// Knows the addresses of a client's servers, and which to try next. It does no I/O: the connections
// tell it how each stream fared.
//
// It takes one address for a server that is alone, until that names a leader or lists members. In a
// cluster it follows a node's hint of who leads, and otherwise asks the nodes in turn. If the
// leader cannot be reached from here, as behind NAT, it has the node that gave the hint forward.
//
// Threads:  any method, from any thread. `mutex_` is a leaf.
// Lifetime: outlives the channels to its endpoints, which never move or change.
class Router {
 public:
  explicit Router(ClientOptions options);

  // The client's settings, with all the addresses that it was given.
  const Endpoint& given() const { return given_; }
  bool has_list() const { return given_count_ > 1; }
  bool in_cluster() const { return in_cluster_; }

  // How long a call with this deadline waits for a server that is away.
  Deadline WaitUntil(Deadline deadline) const {
    return fail_fast_ || deadline == kNoDeadline ? kNoWait : deadline;
  }

  // For a call that is no request on a stream, and is safe to repeat after kReconnectPause.
  bool MayTryAgain(const Status& failure, Deadline deadline) const;

  Target Pick(Destination destination);
  void NoteAnswer(const Target& target);
  // For a stream that has ended. Gives when to open the next, or nothing if no other node can help.
  std::optional<Deadline> NoteEnd(Destination destination, const Target& target,
                                  const Status& cause, Deadline now);

  // True for one caller after each change of node. It should ask for the members, and pass them on.
  bool TakeTurnToAskForMembers();
  void NoteMembers(std::span<const std::string> addresses);

 private:
  struct Node {
    Endpoint endpoint;
    bool is_given = false;
    bool is_member = true;  // As far as we know. A given one always counts.
    bool has_answered = false;
    Deadline failed_at;                  // When a stream to it last ended.
    std::optional<Deadline> down_since;  // Unless it has answered since, if only with a refusal.
  };

  // These need `mutex_`.
  Node& NodeOf(const Target& target);
  Node* Learn(const std::string& address);
  void MoveOnToAnyNode(Deadline now);
  void MoveOnToLeader(Node* hinted, Deadline now);
  void MoveOnToForwarder(Node& forwarder, Deadline now);
  Node& LongestUntried(bool within_reach, Deadline now);
  static bool IsOutOfReach(const Node& node, Deadline now);

  const bool fail_fast_;
  Endpoint given_;
  std::size_t given_count_ = 0;
  std::atomic<bool> in_cluster_ = false;

  std::mutex mutex_;
  std::deque<Node> nodes_;  // The given ones first.
  Node* leader_ = nullptr;  // Or the next to ask.
  Route route_ = Route::kLeader;
  Node* referrer_ = nullptr;  // Whose hint `leader_` is.
  std::size_t any_node_ = 0;
  bool has_asked_for_members_ = false;
};

}  // namespace baton::client
