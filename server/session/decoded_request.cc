#include "server/session/decoded_request.h"

#include <algorithm>

#include "proto/convert.h"
#include "txn/commit/one_shot_steps.h"

namespace baton::server {

Status DecodedRequest::Decode(std::string_view request) {
  wire::Submessage body;
  if (!wire::DecodeEnvelope(request, *this, body)) return wire::NotA(v1::Request().GetTypeName());
  DecodeBody(body.bytes());
  return {};
}

void DecodedRequest::DecodeBody(std::string_view body) {
  body_bytes = body.size();
  if (verb == v1::Request::kApply && body.size() >= kLargeApplyBytes) {
    large_apply = body;
    arguments = OneShot();
  } else {
    refusal = wire::DecodeArguments(verb, body, arguments);
    if (!refusal.ok()) arguments = {};
  }
  EstimateMemory();
}

std::string_view DecodedRequest::key() const {
  if (const auto* const get = std::get_if<wire::Get>(&arguments)) return get->key;
  if (const auto* const write = std::get_if<wire::Write>(&arguments)) return write->operation.key;
  return {};
}

void DecodedRequest::EstimateMemory() {
  // Of one that is still encoded, the keys can only be guessed.
  payload_bytes = body_bytes + 8 * large_apply.size();
  if (const auto* const begin = std::get_if<TransactionOptions>(&arguments)) {
    payload_bytes += 256 * begin->lock_keys.size();
  } else if (const auto* const mget = std::get_if<wire::MGet>(&arguments)) {
    // The keys are held twice, and each has a place in the answer.
    payload_bytes += body_bytes + 256 * mget->keys.size();
  } else if (const auto* const apply = std::get_if<OneShot>(&arguments)) {
    payload_bytes += (sizeof(Operation) + 128) * Steps(*apply).size();
  }
}

std::size_t DecodedRequest::scan_bytes() const {
  // A count builds no page, but each that is under way makes the others slower.
  if (std::holds_alternative<wire::Range>(arguments)) return kPageMemoryBytes;
  if (verb == v1::Request::kLeaseShow || verb == v1::Request::kLeases) return kPageMemoryBytes;
  if (verb == v1::Request::kLookUpId) return kResultBytesMax;
  // Nothing tells how large a past value is.
  if (const auto* const get = std::get_if<wire::Get>(&arguments)) {
    return get->at ? kPageMemoryBytes : 0;
  }
  const auto for_keys = [](std::uint64_t keys) {
    return std::min(keys, kPageMemoryBytes / kKiB) * kKiB;
  };
  if (const auto* const mget = std::get_if<wire::MGet>(&arguments)) {
    return mget->at ? kPageMemoryBytes : for_keys(mget->keys.size());
  }
  const auto* const scan = std::get_if<ScanOptions>(&arguments);
  if (scan == nullptr || scan->wait.count() != 0) return 0;
  return scan->limit == 0 ? kPageMemoryBytes : for_keys(scan->limit);
}

}  // namespace baton::server
