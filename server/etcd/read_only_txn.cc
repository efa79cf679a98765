#include "server/etcd/read_only_txn.h"

#include <algorithm>
#include <utility>

#include "server/access/authorize.h"
#include "server/etcd/compare.h"
#include "server/etcd/errors.h"
#include "server/etcd/key_values.h"
#include "server/etcd/leader_call.h"
#include "server/etcd/range.h"
#include "server/rpc/reply_reservation.h"
#include "server/session/decoded_request.h"
#include "txn/commit/condition.h"
#include "txn/listing.h"
#include "txn/read_once.h"

namespace baton::server::etcd {
namespace {

Status AuthorizeReads(const Principal& principal, const pb::TxnRequest& txn) {
  for (const pb::Compare& one : txn.compare()) BATON_TRY(AuthorizeRead(principal, RangeOf(one)));
  for (const auto* const branch : {&txn.success(), &txn.failure()}) {
    for (const pb::RequestOp& one : *branch) {
      BATON_TRY(one.has_request_txn() ? AuthorizeReads(principal, one.request_txn())
                                      : AuthorizeRead(principal, RangeOf(one.request_range())));
    }
  }
  return {};
}

// One try, in one transaction.
class SnapshotTxn {
 public:
  SnapshotTxn(Context& context, Transaction& transaction)
      : context_(context), transaction_(transaction), held_(context.caller) {}

  Answer<pb::TxnResponse> Run(const pb::TxnRequest& txn) {
    // Only a read tells the snapshot's version, and the Txn may have none.
    const ScanOptions nothing{.range = KeyRange::Only(kZeroByte), .keys_only = true};
    const Result<Listing> first = co_await Read(nothing);
    BATON_CO_TRY(first);
    revision_ = context_.RevisionOf(first->version);
    pb::TxnResponse response;
    BATON_CO_TRY(co_await Respond(txn, response));
    co_return response;
  }

 private:
  Answer<Listing> Read(const ScanOptions& scan) {
    return List(context_.database, transaction_, scan, context_.caller, context_.shared.counts);
  }

  Answer<bool> Test(const pb::Compare& compare) {
    const Condition condition = ConditionOf(compare);
    const ScanOptions scan{.range = RangeOf(compare),
                           .keys_only = compare.target() != pb::Compare::VALUE};
    const Result<Listing> listing = co_await Read(scan);
    BATON_CO_TRY(listing);
    if (listing->items.empty()) co_return Holds(condition, {}, std::nullopt);
    co_return std::ranges::all_of(listing->items, [&condition](const Item& item) {
      return *Holds(condition, item.key, EntryView{item.value, item.version, 0, item.metadata});
    });
  }

  Task<Status> Respond(const pb::TxnRequest& txn, pb::TxnResponse& response) {
    response.mutable_header()->set_revision(revision_);
    response.set_succeeded(true);
    for (const pb::Compare& compare : txn.compare()) {
      const Result<bool> holds = co_await Test(compare);
      BATON_CO_TRY(holds);
      response.set_succeeded(*holds);
      if (!*holds) break;
      co_await context_.call.worker.GiveWay();
    }
    for (const pb::RequestOp& one : response.succeeded() ? txn.success() : txn.failure()) {
      pb::ResponseOp& out = *response.add_responses();
      if (one.has_request_txn()) {
        BATON_CO_TRY(co_await Respond(one.request_txn(), *out.mutable_response_txn()));
      } else {
        BATON_CO_TRY(co_await Respond(one.request_range(), *out.mutable_response_range()));
      }
      co_await context_.call.worker.GiveWay();
    }
    co_return Status();
  }

  Task<Status> Respond(const pb::RangeRequest& range, pb::RangeResponse& response) {
    if (range.revision() > revision_) co_return ErrorOf(Fault::kFutureRevision);
    if (range.revision() > 0) {
      Result<pb::RangeResponse> past = co_await ReadRange(context_, range);
      BATON_CO_TRY(past);
      response = *std::move(past);
    } else {
      const ScanOptions scan = ScanFor(range);
      Result<Listing> listing = co_await Read(scan);
      BATON_CO_TRY(listing);
      Shape(range, std::move(listing->items), listing->total, response);
    }
    response.mutable_header()->set_revision(revision_);
    co_return held_.Add(response);
  }

  Context& context_;
  Transaction& transaction_;
  ReadsHeld held_;
  Revision revision_ = 0;
};

}  // namespace

bool IsReadOnly(const pb::TxnRequest& txn) {
  const auto only_reads = [](const pb::RequestOp& one) {
    return one.has_request_txn() ? IsReadOnly(one.request_txn()) : one.has_request_range();
  };
  return std::ranges::all_of(txn.success(), only_reads) &&
         std::ranges::all_of(txn.failure(), only_reads);
}

Answer<pb::TxnResponse> RunReadOnly(Context& context, const pb::TxnRequest& txn) {
  BATON_CO_TRY(AuthorizeReads(context.call.principal(), txn));
  BATON_CO_TRY(co_await ConfirmLead(context));
  // The room is given back at once, or a read of the past in this Txn could wait for it forever.
  ReplyReservation reservation(context.call);
  co_await reservation.BeginInRequest(kPageMemoryBytes);
  reservation.End();

  const auto read = [&](Transaction& transaction) -> Answer<pb::TxnResponse> {
    SnapshotTxn attempt(context, transaction);
    co_return co_await attempt.Run(txn);
  };
  const KeyRange all;
  const TransactionOptions options{.read_only = true, .stale = true};
  co_return co_await ReadOnce<pb::TxnResponse>(context.database, all, options,
                                               *context.caller.executor, context.caller.stop, read);
}

}  // namespace baton::server::etcd
