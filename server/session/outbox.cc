#include "server/session/outbox.h"

#include <algorithm>
#include <utility>

#include "proto/convert.h"

namespace baton::server {
namespace {

// A batch starts with room for one like the last, up to this much.
constexpr std::size_t kInitialCapacityMax = 16 * kKiB;

}  // namespace

void Outbox::Add(std::uint64_t id, const Status& status, const wire::Answer& answer) {
  const auto put = [&](wire::FieldWriter& out) { wire::PutResponse(out, id, status, answer); };
  if (framing_ == Framing::kSingle) {
    std::string& message = messages_.emplace_back(wire::Encoded(put));
    message.shrink_to_fit();  // Only its size is counted.
    bytes_ += message.size();
    return;
  }

  if (messages_.empty()) messages_.emplace_back().reserve(initial_capacity_);
  std::string& batch = messages_.back();
  const std::size_t before = batch.size();
  {
    wire::FieldWriter out(batch);
    const std::size_t bytes_min = status.ok() ? wire::BytesMinOf(answer) : 0;
    out.Message(v1::ResponseBatch::kResponsesFieldNumber, bytes_min, [&] { put(out); });
  }
  bytes_ += batch.size() - before;
  // Its size is known only now.
  if (before != 0 && batch.size() > wire::kBatchBytesTarget) {
    messages_.push_back(batch.substr(before));
    batch.resize(before);
    batch.shrink_to_fit();
  }
}

void Outbox::AddResendRequest(std::uint64_t id) {
  if (messages_.empty() || messages_.back().size() >= wire::kBatchBytesTarget) {
    messages_.emplace_back();
  }
  std::string& batch = messages_.back();
  const std::size_t before = batch.size();
  wire::FieldWriter(batch).PresentNumber(v1::ResponseBatch::kResendFieldNumber, id);
  bytes_ += batch.size() - before;
}

std::string Outbox::TakeMessage() {
  std::string message = std::move(messages_.front());
  messages_.pop_front();
  bytes_ -= message.size();
  initial_capacity_ = std::min(message.size() + message.size() / 2 + 256, kInitialCapacityMax);
  return message;
}

}  // namespace baton::server
