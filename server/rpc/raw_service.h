#pragma once

// Includes gRPC.

#include <google/protobuf/descriptor.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/byte_buffer.h>

#include <string>

namespace baton::server {

// A generated service whose calls carry bytes. With typed calls, gRPC would report a malformed
// message as the end of its stream, or as an internal error.
//
// To gRPC all its methods are streams, which is the same on the wire. It would otherwise keep a
// call to itself until the whole message had come, however long that took and whoever sent it.
template <typename Generated>
class RawService final : public Generated::Service {
 public:
  RawService() {
    for (int i = 0; i < Descriptor().method_count(); ++i) {
      this->MarkMethodStreamed(i, nullptr);
      this->MarkMethodRaw(i);
    }
  }

  int MethodIndex(const std::string& name) const {
    return Descriptor().FindMethodByName(name)->index();
  }

  // As a client names it.
  static std::string PathOf(int method) {
    return "/" + Descriptor().full_name() + "/" + Descriptor().method(method)->name();
  }

  using Generated::Service::RequestAsyncBidiStreaming;

 private:
  static const google::protobuf::ServiceDescriptor& Descriptor() {
    return *google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
        Generated::service_full_name());
  }
};

// What a call of any of those methods is read and written through.
using RawStream = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

}  // namespace baton::server
