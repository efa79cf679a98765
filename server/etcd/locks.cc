// Lock and Election. Both are a line of keys under `name/`, one for each lease, in the order of
// their creation. etcd's libraries make the same keys by themselves, so the two kinds of client can
// mix.
//
// They run on the node that was called, and only their reads and writes go to the leader. So a wait
// outlasts a failover.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "server/etcd/errors.h"
#include "server/etcd/handlers.h"
#include "server/etcd/key_values.h"
#include "server/rpc/reply_reservation.h"
#include "server/session/worker.h"
#include "txn/common/memory_charge.h"

namespace baton::server::etcd {
namespace {

using election_pb::LeaderKey;

constexpr std::int64_t kOwnLeaseSeconds = 60;  // For a caller that names none.

KeyRange LineOf(const std::string& name) { return KeyRange::Prefix(name + "/"); }

pb::RangeRequest ByCreation(const std::string& name, pb::RangeRequest::SortOrder order, int limit) {
  const KeyRange line = LineOf(name);
  pb::RangeRequest request;
  request.set_key(line.start);
  request.set_range_end(line.end);
  request.set_sort_target(pb::RangeRequest::CREATE);
  request.set_sort_order(order);
  request.set_limit(limit);
  return request;
}

// One whose compare holds while `place` is in the line.
pb::TxnRequest WhileAt(const LeaderKey& place) {
  pb::TxnRequest txn;
  pb::Compare& compare = *txn.add_compare();
  compare.set_key(place.key());
  compare.set_target(pb::Compare::CREATE);
  compare.set_create_revision(place.rev());
  return txn;
}

struct Contender {
  LeaderKey place;
  Revision joined = 0;  // Above the place's own if it had that already, from an earlier call.
};

// A lease that is in the line already keeps its place.
Answer<Contender> Join(Context& context, const std::string& name, std::int64_t lease,
                       const std::string& value) {
  if (lease == 0) {
    pb::LeaseGrantRequest grant;
    grant.set_ttl(kOwnLeaseSeconds);
    const Result<pb::LeaseGrantResponse> granted = co_await LeaseGrant(context, grant);
    BATON_CO_TRY(granted);
    lease = granted->id();
  }
  pb::PutRequest put;
  put.set_key(fmt::format("{}/{:x}", name, lease));
  put.set_value(value);
  put.set_lease(lease);
  put.set_prev_kv(true);
  context.if_stopped = IfStopped::kAwaitAnswer;  // To learn whether there is a key to give up.
  const Result<pb::PutResponse> written = co_await Put(context, put);
  context.if_stopped = IfStopped::kCancel;
  BATON_CO_TRY(written);
  Contender contender{.joined = written->header().revision()};
  contender.place.set_name(name);
  contender.place.set_key(put.key());
  contender.place.set_lease(lease);
  contender.place.set_rev(written->has_prev_kv() ? written->prev_kv().create_revision()
                                                 : contender.joined);
  co_return contender;
}

// The one just before `place`, if any.
Answer<pb::RangeResponse> LookAhead(Context& context, const LeaderKey& place) {
  pb::RangeRequest before = ByCreation(place.name(), pb::RangeRequest::DESCEND, 1);
  before.set_max_create_revision(place.rev() - 1);
  before.set_keys_only(true);
  co_return co_await Range(context, before);
}

Task<Status> AwaitDeletion(Context& context, const std::string& key, Revision after) {
  const Watch::Options options{.range = KeyRange::Only(key)};
  const std::unique_ptr<Watch> watch = context.OpenWatch(options, after);
  const std::stop_callback on_stop(context.call.stopped(), [&watch] { watch->Stop(); });
  context.caller.flow_control->OnWait();
  while (true) {
    const Result<Changes> changes = co_await watch->Next();
    if (changes.status().code() == Code::kHistoryGone) co_return Status();  // Look again.
    BATON_CO_TRY(changes);
    const auto is_put = [](const KeyEvent& event) { return event.kind == KeyEvent::Kind::kPut; };
    if (!std::ranges::all_of(changes->events, is_put)) co_return Status();
  }
}

// Each watches only the one before it, so a release wakes one. Gives the revision of its turn, or
// `if_gone` if it has lost its place meanwhile.
Answer<Revision> AwaitTurn(Context& context, const LeaderKey& place, Fault if_gone) {
  while (true) {
    const Result<pb::RangeResponse> ahead = co_await LookAhead(context, place);
    BATON_CO_TRY(ahead);
    if (ahead->kvs().empty()) break;
    BATON_CO_TRY(co_await AwaitDeletion(context, ahead->kvs(0).key(), ahead->header().revision()));
  }
  pb::RangeRequest get;
  get.set_key(place.key());
  const Result<pb::RangeResponse> own = co_await Range(context, get);
  BATON_CO_TRY(own);
  if (own->kvs().empty() || own->kvs(0).create_revision() != place.rev()) {
    co_return ErrorOf(if_gone);
  }
  co_return own->header().revision();
}

pb::TxnRequest DeleteUnlessRejoined(const Contender& contender) {
  pb::TxnRequest txn;
  pb::Compare& is_unchanged = *txn.add_compare();
  is_unchanged.set_key(contender.place.key());
  is_unchanged.set_target(pb::Compare::MOD);
  is_unchanged.set_mod_revision(contender.joined);
  txn.add_success()->mutable_request_delete_range()->set_key(contender.place.key());
  return txn;
}

pb::TxnRequest UnlessFirst(const LeaderKey& place, pb::TxnRequest then) {
  const KeyRange line = LineOf(place.name());
  pb::TxnRequest txn;
  pb::Compare& is_first = *txn.add_compare();
  is_first.set_key(line.start);
  is_first.set_range_end(line.end);
  is_first.set_target(pb::Compare::CREATE);
  is_first.set_result(pb::Compare::GREATER);
  is_first.set_create_revision(place.rev() - 1);
  *txn.add_failure()->mutable_request_txn() = std::move(then);
  return txn;
}

// The key stays if an earlier call with its lease may hold the lock, or a later one has joined
// since. If this fails, the key goes with its lease.
Task<> GiveUp(Context& context, const Contender& contender) {
  context.if_stopped = IfStopped::kGoOn;
  context.caller.stop = {};
  context.caller.deadline = Instant::max();
  pb::TxnRequest txn = DeleteUnlessRejoined(contender);
  if (contender.joined != contender.place.rev()) txn = UnlessFirst(contender.place, std::move(txn));
  (void)co_await Txn(context, txn);
}

// If it is this server that goes, the client can wait on at another.
Answer<Revision> AwaitTurnOrLeave(Context& context, const Contender& contender, Fault if_gone) {
  Result<Revision> turn = co_await AwaitTurn(context, contender.place, if_gone);
  if (!turn.ok() && !context.call.worker.draining()) co_await GiveUp(context, contender);
  co_return turn;
}

// The candidates of one election, first to last.
class Candidates {
 public:
  explicit Candidates(pb::RangeResponse& sorted)
      : line_(std::move_iterator(sorted.mutable_kvs()->begin()),
              std::move_iterator(sorted.mutable_kvs()->end())) {}

  void Apply(KeyEvent&& change) {
    const auto place = std::ranges::find(line_, change.key, &mvccpb::KeyValue::key);
    if (change.kind != KeyEvent::Kind::kPut) {
      if (place != line_.end()) line_.erase(place);
      return;
    }
    Fill(place != line_.end() ? *place : line_.emplace_back(), std::move(change.key),
         std::move(change.value), change.version, change.metadata);
  }

  const mvccpb::KeyValue* first() const { return line_.empty() ? nullptr : &line_.front(); }

  std::uint64_t bytes() const {
    std::uint64_t bytes = 0;
    for (const mvccpb::KeyValue& one : line_) bytes += sizeof one + one.ByteSizeLong();
    return bytes;
  }

 private:
  std::vector<mvccpb::KeyValue> line_;
};

}  // namespace

Answer<lock_pb::LockResponse> Lock(Context& context, const lock_pb::LockRequest& request) {
  const std::string no_value;
  const Result<Contender> own = co_await Join(context, request.name(), request.lease(), no_value);
  BATON_CO_TRY(own);
  const Result<Revision> turn = co_await AwaitTurnOrLeave(context, *own, Fault::kSessionExpired);
  BATON_CO_TRY(turn);
  lock_pb::LockResponse response;
  response.mutable_header()->set_revision(*turn);
  response.set_key(own->place.key());
  co_return response;
}

Answer<lock_pb::UnlockResponse> Unlock(Context& context, const lock_pb::UnlockRequest& request) {
  pb::DeleteRangeRequest deletion;
  deletion.set_key(request.key());
  const Result<pb::DeleteRangeResponse> deleted = co_await DeleteRange(context, deletion);
  BATON_CO_TRY(deleted);
  lock_pb::UnlockResponse response;
  *response.mutable_header() = deleted->header();
  co_return response;
}

Answer<election_pb::CampaignResponse> Campaign(Context& context,
                                               const election_pb::CampaignRequest& request) {
  const Result<Contender> own =
      co_await Join(context, request.name(), request.lease(), request.value());
  BATON_CO_TRY(own);
  const Result<Revision> turn = co_await AwaitTurnOrLeave(context, *own, Fault::kElectionNotLeader);
  BATON_CO_TRY(turn);
  election_pb::CampaignResponse response;
  response.mutable_header()->set_revision(*turn);
  *response.mutable_leader() = own->place;
  co_return response;
}

Answer<election_pb::ProclaimResponse> Proclaim(Context& context,
                                               const election_pb::ProclaimRequest& request) {
  if (!request.has_leader()) co_return ErrorOf(Fault::kMissingLeaderKey);
  if (request.leader().rev() == 0) co_return ErrorOf(Fault::kElectionNotLeader);
  pb::TxnRequest txn = WhileAt(request.leader());
  pb::PutRequest& news = *txn.add_success()->mutable_request_put();
  news.set_key(request.leader().key());
  news.set_value(request.value());
  news.set_lease(request.leader().lease());
  const Result<pb::TxnResponse> put = co_await Txn(context, txn);
  BATON_CO_TRY(put);
  if (!put->succeeded()) co_return ErrorOf(Fault::kElectionNotLeader);
  election_pb::ProclaimResponse response;
  *response.mutable_header() = put->header();
  co_return response;
}

Answer<election_pb::LeaderResponse> Leader(Context& context,
                                           const election_pb::LeaderRequest& request) {
  const pb::RangeRequest range = ByCreation(request.name(), pb::RangeRequest::ASCEND, 1);
  const Result<pb::RangeResponse> first = co_await Range(context, range);
  BATON_CO_TRY(first);
  if (first->kvs().empty()) co_return ErrorOf(Fault::kElectionNoLeader);
  election_pb::LeaderResponse response;
  *response.mutable_header() = first->header();
  *response.mutable_kv() = first->kvs(0);
  co_return response;
}

Answer<election_pb::ResignResponse> Resign(Context& context,
                                           const election_pb::ResignRequest& request) {
  if (!request.has_leader()) co_return ErrorOf(Fault::kMissingLeaderKey);
  pb::TxnRequest txn = WhileAt(request.leader());
  txn.add_success()->mutable_request_delete_range()->set_key(request.leader().key());
  const Result<pb::TxnResponse> left = co_await Txn(context, txn);
  BATON_CO_TRY(left);
  election_pb::ResignResponse response;
  *response.mutable_header() = left->header();
  co_return response;
}

Task<Status> Observe(Context& context, const election_pb::LeaderRequest& request,
                     std::function<Task<Status>(election_pb::LeaderResponse&)> send) {
  const pb::RangeRequest range = ByCreation(request.name(), pb::RangeRequest::ASCEND, 0);
  Result<pb::RangeResponse> listed = co_await Range(context, range);
  BATON_CO_TRY(listed);
  Candidates candidates(*listed);
  election_pb::LeaderResponse told;
  MemoryCharge charge(context.caller, [&] { return candidates.bytes() + told.ByteSizeLong(); });
  const auto tell_news = [&](Revision revision) -> Task<Status> {
    const mvccpb::KeyValue* const leader = candidates.first();
    if (leader == nullptr ||
        (leader->key() == told.kv().key() && leader->mod_revision() == told.kv().mod_revision())) {
      return Status();
    }
    told.mutable_header()->set_revision(revision);
    *told.mutable_kv() = *leader;
    return send(told);
  };

  Revision revision = listed->header().revision();
  const Watch::Options options{.range = LineOf(request.name())};
  ReplyReservation reservation(context.call);
  const std::unique_ptr<Watch> watch = context.OpenWatch(options, revision);
  watch->OnGather([&reservation](std::uint64_t bytes) { return reservation.Begin(bytes); });
  const std::stop_callback on_stop(context.call.stopped(), [&watch] { watch->Stop(); });
  while (true) {
    if (!charge.Update().ok()) co_return ErrorOf(Fault::kTooManyRequests);
    Result<Changes> changes = co_await watch->Next();
    reservation.End();
    BATON_CO_TRY(changes);
    // Only between commits, or one that ends several candidates would show each as the leader.
    for (KeyEvent& event : changes->events) {
      if (static_cast<Revision>(event.version) != revision) {
        BATON_CO_TRY(co_await tell_news(revision));
      }
      revision = static_cast<Revision>(event.version);
      candidates.Apply(std::move(event));
    }
    if (static_cast<Revision>(changes->version) >= revision) {
      BATON_CO_TRY(co_await tell_news(revision));
    }
  }
}

}  // namespace baton::server::etcd
