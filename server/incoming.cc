#include "server/incoming.h"

#include "proto/convert.h"

namespace baton::server {

Status Incoming::Decode(std::string_view request) {
  wire::Submessage body;
  if (!wire::DecodeEnvelope(request, *this, body)) return wire::NotA(v1::Request().GetTypeName());
  DecodeBody(body.bytes());
  return {};
}

void Incoming::DecodeBody(std::string_view body) {
  body_bytes = body.size();
  if (verb == v1::Request::kApply && body.size() >= kBulkyBytes) {
    bulky_apply = body;
    arguments = OneShot();
  } else {
    refusal = wire::DecodeArguments(verb, body, arguments);
    if (!refusal.ok()) arguments = {};
  }
  Weigh();
}

std::string_view Incoming::key() const {
  if (const auto* const get = std::get_if<wire::Get>(&arguments)) return get->key;
  if (const auto* const write = std::get_if<wire::Write>(&arguments)) return write->operation.key;
  return {};
}

void Incoming::Weigh() {
  std::size_t keys = 0;
  if (const auto* const begin = std::get_if<TransactionOptions>(&arguments)) {
    keys = begin->lock_keys.size();
  } else if (const auto* const apply = std::get_if<OneShot>(&arguments)) {
    keys = apply->conditions.size() + apply->operations.size() + apply->else_operations.size();
  }
  // Of one that is still encoded, the keys can only be guessed.
  kept_bytes = body_bytes + 256 * keys + 8 * bulky_apply.size();
}

std::size_t Incoming::walk_weight() const {
  // A count gathers nothing, but each that is under way makes the others slower.
  if (std::holds_alternative<KeyRange>(arguments)) return kPageWeightBytes;
  const auto* const scan = std::get_if<ScanOptions>(&arguments);
  if (scan == nullptr || scan->wait.count() != 0) return 0;
  return scan->limit == 0 || scan->limit > kPageWeightBytes / kKiB ? kPageWeightBytes
                                                                   : scan->limit * kKiB;
}

}  // namespace baton::server
