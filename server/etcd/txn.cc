// Put, DeleteRange, and a Txn that may write. Each is one one-shot, so none can conflict.

#include <map>
#include <utility>
#include <vector>

#include "server/access/authorize.h"
#include "server/etcd/compare.h"
#include "server/etcd/errors.h"
#include "server/etcd/key_values.h"
#include "server/etcd/leader_call.h"
#include "server/etcd/range.h"
#include "server/etcd/read_only_txn.h"
#include "server/etcd/txn_checks.h"

namespace baton::server::etcd {
namespace {

using Operations = std::vector<Operation>;

// Those of a Txn's ranges that name a revision. A one-shot cannot read the past, but the past does
// not change, so they are read first.
using PastReads = std::map<const pb::RangeRequest*, Result<pb::RangeResponse>>;

// Requests, as operations.

void Translate(const pb::PutRequest& request, Operations& operations) {
  if (request.prev_kv()) operations.push_back(Operation::Get(request.key()));
  Operation& put = operations.emplace_back(Operation::Put(request.key(), request.value()));
  put.lease = request.lease();
  put.keep_value = request.ignore_value();
  put.keep_lifetime = request.ignore_lease();
}

void Translate(const pb::DeleteRangeRequest& request, Operations& operations) {
  if (request.prev_kv()) operations.push_back(Operation::Scan(RangeOf(request)));
  operations.push_back(Operation::Clear(RangeOf(request)));
}

void Translate(const pb::RangeRequest& request, Operations& operations, const PastReads& past) {
  if (const auto read = past.find(&request); read != past.end()) {
    const Status& status = read->second.status();
    if (!status.ok()) operations.push_back(Operation::Fail(status.message()));
    return;
  }
  const ScanOptions options = ScanFor(request);
  Operation& scan = operations.emplace_back(Operation::Scan(options.range, options.limit));
  scan.reverse = options.reverse;
  scan.keys_only = options.keys_only;
  if (options.limit != 0) operations.push_back(Operation::Count(options.range));
}

OneShot Translate(const pb::TxnRequest& txn, const PastReads& past) {
  OneShot one_shot;
  for (const pb::Compare& one : txn.compare()) one_shot.conditions.push_back(ConditionOf(one));
  const auto translate = [&past](const auto& branch, Operations& operations) {
    for (const pb::RequestOp& one : branch) {
      if (one.has_request_range()) Translate(one.request_range(), operations, past);
      if (one.has_request_put()) Translate(one.request_put(), operations);
      if (one.has_request_delete_range()) Translate(one.request_delete_range(), operations);
      if (one.has_request_txn()) {
        operations.push_back(Operation::Nested(Translate(one.request_txn(), past)));
      }
    }
  };
  translate(txn.success(), one_shot.operations);
  translate(txn.failure(), one_shot.else_operations);
  return one_shot;
}

// Results, as responses. Each request takes those of the operations that it was translated into.
class Responder {
 public:
  Responder(std::vector<OperationResult>& results, Revision revision)
      : next_(results.begin()), revision_(revision) {}

  void Respond(const pb::PutRequest& request, pb::PutResponse& response) {
    Stamp(*response.mutable_header(), true);
    if (request.prev_kv()) {
      if (OperationResult& got = Take(); got.value) {
        Fill(*response.mutable_prev_kv(), request.key(), *std::move(got.value), got.version,
             got.metadata);
      }
    }
    Take();
  }

  void Respond(const pb::DeleteRangeRequest& request, pb::DeleteRangeResponse& response) {
    if (request.prev_kv()) {
      for (Item& item : Take().items) Fill(*response.add_prev_kvs(), std::move(item));
    }
    response.set_deleted(static_cast<std::int64_t>(Take().count));
    Stamp(*response.mutable_header(), response.deleted() > 0);
  }

  void Respond(const pb::TxnRequest& txn, bool succeeded, PastReads& past,
               pb::TxnResponse& response) {
    response.mutable_header()->set_revision(revision_);
    response.set_succeeded(succeeded);
    for (const pb::RequestOp& one : succeeded ? txn.success() : txn.failure()) {
      pb::ResponseOp& out = *response.add_responses();
      if (one.has_request_range()) {
        Respond(one.request_range(), past, *out.mutable_response_range());
      }
      if (one.has_request_put()) Respond(one.request_put(), *out.mutable_response_put());
      if (one.has_request_delete_range()) {
        Respond(one.request_delete_range(), *out.mutable_response_delete_range());
      }
      if (one.has_request_txn()) {
        OperationResult& nested = Take();
        const auto after = std::exchange(next_, nested.results.begin());
        Respond(one.request_txn(), nested.succeeded, past, *out.mutable_response_txn());
        next_ = after;
      }
    }
  }

 private:
  void Respond(const pb::RangeRequest& request, PastReads& past, pb::RangeResponse& response) {
    if (const auto read = past.find(&request); read != past.end()) {
      response = *std::move(read->second);
    } else {
      std::vector<Item> items = std::move(Take().items);
      const std::uint64_t total = ScanFor(request).limit != 0 ? Take().count : items.size();
      Shape(request, std::move(items), total, response);
    }
    Stamp(*response.mutable_header(), false);
  }

  // What comes before the first write has seen the data as it was just before the commit.
  void Stamp(pb::ResponseHeader& header, bool writes) {
    header.set_revision(revision_);
    if (has_written_) return;
    has_written_ = writes;
    if (!writes) return before_write_.push_back(&header);
    for (pb::ResponseHeader* const earlier : before_write_) earlier->set_revision(revision_ - 1);
  }

  OperationResult& Take() { return *next_++; }

  std::vector<OperationResult>::iterator next_;
  const Revision revision_;
  std::vector<pb::ResponseHeader*> before_write_;
  bool has_written_ = false;
};

// Running.

// Gives the result with etcd's revision in place of its version.
Answer<OneShotResult> Apply(Context& context, OneShot one_shot, const PastReads& past) {
  wire::Arguments arguments = std::move(one_shot);
  BATON_TRY(Authorize(context.call.principal(), v1::Request::kApply, arguments));
  // Taken now, since a write's revision must be exact even if the floor reaches it meanwhile.
  const Position floor = context.database.history().floor();
  const auto interpret = [floor, &past](Result<OneShotResult> result) -> Result<OneShotResult> {
    const Status& status = result.status();
    if (status.ok()) {
      result->commit.version = RevisionAt(result->commit.version, floor);
      return result;
    }
    if (status.code() != Code::kConditionFailed) return status;
    for (const auto& [request, read] : past) {
      if (!read.ok() && status.message() == FailedOnRequest(read.status().message()).message()) {
        return read.status();
      }
    }
    return ErrorOf(status.details().keys.empty() ? Fault::kLeaseNotFound : Fault::kKeyNotFound);
  };
  return Then(
      context.database.one_shots().Apply(std::get<OneShot>(std::move(arguments)), context.caller),
      interpret);
}

Revision RevisionOf(const OneShotResult& result) {
  return static_cast<Revision>(result.commit.version);
}

template <typename Request, typename Response>
Answer<Response> WriteHere(Context& context, const Request& request) {
  OneShot one_shot;
  Translate(request, one_shot.operations);
  const PastReads none;
  Result<OneShotResult> result = co_await Apply(context, std::move(one_shot), none);
  BATON_CO_TRY(result);
  Response response;
  Responder(result->results, RevisionOf(*result)).Respond(request, response);
  co_return response;
}

void FindPastReads(const pb::TxnRequest& txn, std::vector<const pb::RangeRequest*>& found) {
  for (const auto* const branch : {&txn.success(), &txn.failure()}) {
    for (const pb::RequestOp& one : *branch) {
      if (one.request_range().revision() > 0) found.push_back(&one.request_range());
      if (one.has_request_txn()) FindPastReads(one.request_txn(), found);
    }
  }
}

Task<Status> ReadPast(Context& context, std::vector<const pb::RangeRequest*> requests,
                      PastReads& past, ReadsHeld& held) {
  BATON_CO_TRY(co_await ConfirmLead(context));
  for (const pb::RangeRequest* const request : requests) {
    BATON_CO_TRY(AuthorizeRead(context.call.principal(), RangeOf(*request)));
    Result<pb::RangeResponse> read = co_await ReadRange(context, *request);
    // These two count only if their branch is taken.
    const Code code = read.status().code();
    if (code != Code::kHistoryGone && code != Code::kOutOfRange) BATON_CO_TRY(read);
    if (read.ok()) BATON_CO_TRY(held.Add(*read));
    past.emplace(request, std::move(read));
  }
  co_return Status();
}

Answer<pb::TxnResponse> TxnHere(Context& context, const pb::TxnRequest& request) {
  std::vector<const pb::RangeRequest*> of_past;
  FindPastReads(request, of_past);
  PastReads past;
  ReadsHeld held(context.caller);
  if (!of_past.empty()) BATON_CO_TRY(co_await ReadPast(context, std::move(of_past), past, held));
  Result<OneShotResult> result = co_await Apply(context, Translate(request, past), past);
  BATON_CO_TRY(result);
  pb::TxnResponse response;
  Responder(result->results, RevisionOf(*result))
      .Respond(request, result->succeeded, past, response);
  co_return response;
}

}  // namespace

Answer<pb::PutResponse> Put(Context& context, const pb::PutRequest& request) {
  BATON_TRY(Check(request));
  return OnLeader(context, request, WriteHere<pb::PutRequest, pb::PutResponse>,
                  "/etcdserverpb.KV/Put", Effect::kWrite);
}

Answer<pb::DeleteRangeResponse> DeleteRange(Context& context,
                                            const pb::DeleteRangeRequest& request) {
  BATON_TRY(Check(request));
  return OnLeader(context, request, WriteHere<pb::DeleteRangeRequest, pb::DeleteRangeResponse>,
                  "/etcdserverpb.KV/DeleteRange", Effect::kWrite);
}

Answer<pb::TxnResponse> Txn(Context& context, const pb::TxnRequest& request) {
  BATON_TRY(Check(request));
  const std::string_view path = "/etcdserverpb.KV/Txn";
  return IsReadOnly(request) ? OnLeader(context, request, RunReadOnly, path, Effect::kRead)
                             : OnLeader(context, request, TxnHere, path, Effect::kWrite);
}

}  // namespace baton::server::etcd
