#include "server/etcd/txn_checks.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "baton/one_shot.h"
#include "server/etcd/errors.h"
#include "server/etcd/key_values.h"

namespace baton::server::etcd {
namespace {

namespace pb = etcdserverpb;

using Branch = google::protobuf::RepeatedPtrField<pb::RequestOp>;

// Of the compares, and of each branch. A nested Txn has what the longest list around it leaves.
constexpr int kOperationsMax = 128;
// At all depths together, so that a worker is not held up for long.
constexpr int kStepsMax = 16'384;

Status CheckTxn(const pb::TxnRequest& txn, int operations_max, int depth, int& steps);

Status CheckOperation(const pb::RequestOp& operation, int operations_max, int depth, int& steps) {
  switch (operation.request_case()) {
    case pb::RequestOp::kRequestRange:
      return Check(operation.request_range());
    case pb::RequestOp::kRequestPut:
      return Check(operation.request_put());
    case pb::RequestOp::kRequestDeleteRange:
      return Check(operation.request_delete_range());
    case pb::RequestOp::kRequestTxn:
      return CheckTxn(operation.request_txn(), operations_max, depth + 1, steps);
    case pb::RequestOp::REQUEST_NOT_SET:
      break;
  }
  return ErrorOf(Fault::kKeyNotFound);  // As etcd has it.
}

Status CheckTxn(const pb::TxnRequest& txn, int operations_max, int depth, int& steps) {
  const int longest = std::max({txn.compare_size(), txn.success_size(), txn.failure_size()});
  steps += txn.compare_size() + txn.success_size() + txn.failure_size();
  if (longest > operations_max || steps > kStepsMax || depth > OneShot::kDepthMax) {
    return ErrorOf(Fault::kTooManyOperations);
  }
  for (const pb::Compare& compare : txn.compare()) {
    if (compare.key().empty()) return ErrorOf(Fault::kEmptyKey);
    if (!pb::Compare::CompareResult_IsValid(compare.result()) ||
        !pb::Compare::CompareTarget_IsValid(compare.target())) {
      return Error(Code::kInvalidArgument, "a compare has an unknown result or target");
    }
  }
  for (const Branch* const branch : {&txn.success(), &txn.failure()}) {
    for (const pb::RequestOp& operation : *branch) {
      BATON_TRY(CheckOperation(operation, operations_max - longest, depth, steps));
    }
  }
  return {};
}

// All that some operations may write.
struct Footprint {
  bool DeletesPutOf(const Footprint& other) const {
    return std::ranges::any_of(deletes, [&other](const KeyRange& range) {
      const auto first = other.puts.lower_bound(range.start);
      return first != other.puts.end() && range.Contains(*first);
    });
  }

  bool Clashes(const Footprint& other) const {
    const auto is_put = [this](std::string_view key) { return puts.contains(key); };
    return std::ranges::any_of(other.puts, is_put) || DeletesPutOf(other) ||
           other.DeletesPutOf(*this);
  }

  void Add(Footprint&& other) {
    puts.merge(other.puts);
    std::ranges::move(other.deletes, std::back_inserter(deletes));
  }

  std::set<std::string_view> puts;
  std::vector<KeyRange> deletes;
};

// Only one of the two branches runs, so they cannot clash with each other.
Status AddFootprint(const pb::TxnRequest& txn, Footprint& both) {
  for (const Branch* const branch : {&txn.success(), &txn.failure()}) {
    Footprint so_far;
    for (const pb::RequestOp& operation : *branch) {
      Footprint own;
      if (operation.has_request_put()) own.puts.insert(operation.request_put().key());
      if (operation.has_request_delete_range()) {
        own.deletes.push_back(RangeOf(operation.request_delete_range()));
      }
      if (operation.has_request_txn()) BATON_TRY(AddFootprint(operation.request_txn(), own));
      if (so_far.Clashes(own)) return ErrorOf(Fault::kDuplicateKey);
      so_far.Add(std::move(own));
    }
    both.Add(std::move(so_far));
  }
  return {};
}

}  // namespace

Status Check(const pb::RangeRequest& request) {
  if (request.key().empty()) return ErrorOf(Fault::kEmptyKey);
  const bool is_known = pb::RangeRequest::SortOrder_IsValid(request.sort_order()) &&
                        pb::RangeRequest::SortTarget_IsValid(request.sort_target());
  return is_known ? Status() : ErrorOf(Fault::kInvalidSort);
}

Status Check(const pb::PutRequest& request) {
  if (request.key().empty()) return ErrorOf(Fault::kEmptyKey);
  if (request.ignore_value() && !request.value().empty()) return ErrorOf(Fault::kValueProvided);
  if (request.ignore_lease() && request.lease() != 0) return ErrorOf(Fault::kLeaseProvided);
  return {};
}

Status Check(const pb::DeleteRangeRequest& request) {
  return request.key().empty() ? ErrorOf(Fault::kEmptyKey) : Status();
}

Status Check(const pb::TxnRequest& request) {
  int steps = 0;
  BATON_TRY(CheckTxn(request, kOperationsMax, 0, steps));
  Footprint footprint;
  return steps > 1 ? AddFootprint(request, footprint) : Status();
}

}  // namespace baton::server::etcd
