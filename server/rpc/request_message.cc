#include "server/rpc/request_message.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <type_traits>

#include "base/error.h"
#include "baton/check.h"
#include "proto/convert.h"

namespace baton::server {
namespace {

// Only the C struct says so, and ByteBuffer is nothing but a pointer to that struct.
bool IsCompressed(const grpc::ByteBuffer& buffer) {
  static_assert(std::is_standard_layout_v<grpc::ByteBuffer> && sizeof buffer == sizeof(void*));
  const auto* const raw = *reinterpret_cast<grpc_byte_buffer* const*>(&buffer);
  return buffer.Length() != 0 && raw->data.raw.compression != GRPC_COMPRESS_NONE;
}

Status Inflate(std::string_view compressed, std::size_t bytes_max, std::string& out) {
  constexpr int kGzipOrZlib = MAX_WBITS + 32;
  z_stream stream{};
  BATON_CHECK(inflateInit2(&stream, kGzipOrZlib) == Z_OK);
  stream.next_in = reinterpret_cast<const Bytef*>(compressed.data());
  stream.avail_in = compressed.size();
  int outcome = Z_OK;
  while (outcome == Z_OK && stream.total_out <= bytes_max) {
    out.resize(std::min(2 * (out.size() + compressed.size()), bytes_max + 1));
    stream.next_out = reinterpret_cast<Bytef*>(out.data() + stream.total_out);
    stream.avail_out = out.size() - stream.total_out;
    outcome = inflate(&stream, Z_NO_FLUSH);
  }
  out.resize(stream.total_out);
  const bool whole = outcome == Z_STREAM_END && stream.avail_in == 0;
  inflateEnd(&stream);
  if (out.size() > bytes_max) {
    return Error(Code::kTooLarge, "a compressed request inflates past this call's limit of {}",
                 FormatSize(bytes_max));
  }
  return whole ? Status() : wire::NotA("gzip or deflate stream");
}

}  // namespace

RequestMessage::RequestMessage(grpc::ByteBuffer& buffer, std::size_t inflated_bytes_max) {
  const bool compressed = IsCompressed(buffer);
  if (!plain_.emplace(buffer).readable()) {
    status_ = wire::NotA("gRPC message");
  } else if (compressed) {
    status_ = Inflate(plain_->bytes(), inflated_bytes_max, inflated_);
    plain_.reset();
  }
}

Status RequestMessage::CheckSize(std::size_t bytes_max) const {
  BATON_TRY(status_);
  if (bytes().size() <= bytes_max) return {};
  return Error(Code::kTooLarge, "a request of {} bytes exceeds this call's limit of {}",
               bytes().size(), FormatSize(bytes_max));
}

Status RequestMessage::Parse(google::protobuf::MessageLite& message, std::size_t bytes_max) const {
  BATON_TRY(CheckSize(bytes_max));
  return wire::Parse(bytes(), message);
}

void RequestMessage::Clear() {
  plain_.reset();
  std::string().swap(inflated_);
}

}  // namespace baton::server
