#include "server/outbox.h"

#include <utility>

#include "base/coding.h"
#include "proto/convert.h"

namespace baton::server {
namespace {

// A repeated field is its elements one after another, each behind this tag and its length. So a
// batch can grow without being held as objects.
constexpr char kResponseTag = v1::ResponseBatch::kResponsesFieldNumber << 3 | 2;

}  // namespace

void Outbox::Add(const v1::Response& response) {
  const std::size_t size = response.ByteSizeLong();
  if (framing_ == Framing::kSingle || messages_.empty() ||
      messages_.back().size() + size > wire::kBatchBytesTarget) {
    messages_.emplace_back();
  }
  std::string& message = messages_.back();
  const std::size_t before = message.size();
  if (framing_ == Framing::kBatches) {
    message.push_back(kResponseTag);
    PutVarint(message, size);
  }
  message.resize(message.size() + size);
  response.SerializeWithCachedSizesToArray(
      reinterpret_cast<std::uint8_t*>(message.data() + message.size() - size));
  bytes_ += message.size() - before;
}

std::string Outbox::TakeMessage() {
  std::string message = std::move(messages_.front());
  messages_.pop_front();
  bytes_ -= message.size();
  return message;
}

}  // namespace baton::server
