#include "server/etcd/range.h"

#include <algorithm>
#include <utility>

#include "server/access/authorize.h"
#include "server/etcd/errors.h"
#include "server/etcd/key_values.h"
#include "server/etcd/leader_call.h"
#include "server/etcd/txn_checks.h"
#include "server/rpc/reply_reservation.h"
#include "server/session/decoded_request.h"
#include "txn/listing.h"

namespace baton::server::etcd {
namespace {

bool IsInKeyOrder(const pb::RangeRequest& request) {
  return request.sort_target() == pb::RangeRequest::KEY;
}

bool Descends(const pb::RangeRequest& request) {
  return request.sort_order() == pb::RangeRequest::DESCEND;
}

bool HasFilter(const pb::RangeRequest& request) {
  return request.min_mod_revision() != 0 || request.max_mod_revision() != 0 ||
         request.min_create_revision() != 0 || request.max_create_revision() != 0;
}

bool Passes(const pb::RangeRequest& request, const Item& item) {
  const auto is_within = [](Position version, Revision min, Revision max) {
    const auto revision = static_cast<Revision>(version);
    return revision >= min && (max == 0 || revision <= max);
  };
  return is_within(item.version, request.min_mod_revision(), request.max_mod_revision()) &&
         is_within(item.metadata.created, request.min_create_revision(),
                   request.max_create_revision());
}

bool Precedes(pb::RangeRequest::SortTarget target, const Item& a, const Item& b) {
  if (target == pb::RangeRequest::VERSION) return a.metadata.writes < b.metadata.writes;
  if (target == pb::RangeRequest::CREATE) return a.metadata.created < b.metadata.created;
  return target == pb::RangeRequest::MOD ? a.version < b.version : a.value < b.value;
}

// The commonest request, with no transaction. Gives nothing if anything is in the way.
std::optional<Listing> TryGet(Context& context, const std::string& key) {
  Listing listing{.version = context.database.durable()};
  std::optional<Entry> found;
  if (!context.database.one_shots().TryGet(key, found)) return std::nullopt;
  if (context.database.durable() != listing.version) return std::nullopt;
  if (!found) return listing;
  if (!context.call.HasReplyRoom(found->value.size())) return std::nullopt;
  listing.items.push_back({key, std::move(found->value), found->version, {}, found->metadata});
  listing.total = 1;
  return listing;
}

pb::RangeResponse Respond(Context& context, const pb::RangeRequest& request, Listing listing) {
  pb::RangeResponse response;
  if (request.revision() <= 0) {
    response.mutable_header()->set_revision(context.RevisionOf(listing.version));
  }
  Shape(request, std::move(listing.items), listing.total, response);
  return response;
}

Answer<pb::RangeResponse> ListRange(Context& context, const pb::RangeRequest& request) {
  ScanOptions scan = ScanFor(request);
  scan.stale = true;
  if (const Revision revision = request.revision(); revision > 0) {
    if (revision > context.applied()) co_return ErrorOf(Fault::kFutureRevision);
    if (revision < context.compacted()) co_return ErrorOf(Fault::kCompacted);
    scan.at = When::Version(std::min<Position>(revision, context.database.durable()));
  }
  ReplyReservation reservation(context.call);
  co_await reservation.BeginInRequest(kPageMemoryBytes);
  Result<Listing> listing =
      co_await List(context.database, std::move(scan), context.caller, context.shared.counts);
  BATON_CO_TRY(listing);
  co_return Respond(context, request, *std::move(listing));
}

// A serializable read may lag, but not behind what this node has said, while it has a leader.
bool NeedsLeader(const Context& context, const pb::RangeRequest& request) {
  const Cluster* const cluster = context.call.worker.cluster();
  if (cluster == nullptr) return false;
  if (!request.serializable()) return true;
  return std::max(context.shared.forwarded.load(), request.revision()) > context.applied() &&
         !cluster->leader_address().empty();
}

Answer<pb::RangeResponse> ConfirmAndRead(Context& context, const pb::RangeRequest& request) {
  BATON_CO_TRY(co_await ConfirmLead(context));
  co_return co_await ReadRange(context, request);
}

Answer<pb::RangeResponse> RangeHere(Context& context, const pb::RangeRequest& request) {
  return NeedsLeader(context, request) ? ConfirmAndRead(context, request)
                                       : ReadRange(context, request);
}

}  // namespace

ScanOptions ScanFor(const pb::RangeRequest& request) {
  ScanOptions scan{.range = RangeOf(request)};
  if (request.count_only()) {
    scan.limit = 1;
    scan.keys_only = true;
    return scan;
  }
  if (IsInKeyOrder(request) && !HasFilter(request) && request.limit() > 0) {
    scan.limit = request.limit();
  }
  scan.reverse = IsInKeyOrder(request) && Descends(request);
  scan.keys_only = request.keys_only() && request.sort_target() != pb::RangeRequest::VALUE;
  return scan;
}

void Shape(const pb::RangeRequest& request, std::vector<Item> items, std::uint64_t total,
           pb::RangeResponse& response) {
  response.set_count(static_cast<std::int64_t>(total));
  if (request.count_only()) return;
  if (HasFilter(request)) {
    total -= std::erase_if(items, [&request](const Item& item) { return !Passes(request, item); });
  }
  if (!IsInKeyOrder(request)) {
    std::ranges::stable_sort(items, [&request](const Item& a, const Item& b) {
      return Descends(request) ? Precedes(request.sort_target(), b, a)
                               : Precedes(request.sort_target(), a, b);
    });
  }
  if (request.limit() > 0 && std::ssize(items) > request.limit()) items.resize(request.limit());
  response.set_more(items.size() < total);
  response.mutable_kvs()->Reserve(static_cast<int>(items.size()));
  for (Item& item : items) {
    if (request.keys_only()) item.value.clear();
    Fill(*response.add_kvs(), std::move(item));
  }
}

Answer<pb::RangeResponse> ReadRange(Context& context, const pb::RangeRequest& request) {
  if (request.range_end().empty() && request.revision() <= 0) {
    if (std::optional<Listing> found = TryGet(context, request.key())) {
      return Respond(context, request, *std::move(found));
    }
  }
  return ListRange(context, request);
}

Status ReadsHeld::Add(const pb::RangeResponse& read) {
  bytes_ += read.ByteSizeLong() + read.kvs_size() * sizeof(mvccpb::KeyValue);
  if (bytes_ > bytes_max_) return ReplyTooLarge(bytes_max_);
  return charge_.Update().ok() ? Status() : ErrorOf(Fault::kTooManyRequests);
}

Answer<pb::RangeResponse> Range(Context& context, const pb::RangeRequest& request) {
  BATON_TRY(Check(request));
  BATON_TRY(AuthorizeRead(context.call.principal(), RangeOf(request)));
  return OnLeader(context, request, RangeHere, "/etcdserverpb.KV/Range", Effect::kRead);
}

}  // namespace baton::server::etcd
