// What the gateway makes of a connection's first bytes, and of a body. The whole input is the
// first. For the second, it is a path, a space and the JSON.

#include "baton/check.h"
#include "proto/buffers.h"
#include "server/etcd/json.h"
#include "server/etcd/sniff.h"

namespace baton::server::etcd {
namespace {

void FuzzGateway(std::string_view input) {
  // It does not matter how the bytes were cut into packets.
  const Protocol early = Sniff(input.substr(0, input.size() / 2));
  const Protocol late = Sniff(input);
  BATON_CHECK(early == Protocol::kUndecided || early == late);

  const std::string_view path = input.substr(0, input.find(' '));
  const MethodDescriptor* const method = MethodAt(path);
  if (method == nullptr) return;
  grpc::ByteBuffer request;
  const grpc::Status converted =
      RequestFromJson(*method, std::string(input.substr(path.size())), request);
  if (converted.ok()) return BATON_CHECK(wire::Received(request).readable());
  BATON_CHECK(HttpStatusOf(converted.error_code()) == 400);
  // An error quotes the body, and must be JSON all the same.
  BATON_CHECK(RequestFromJson(*method, Describe(converted), request).ok());
  BATON_CHECK(RequestFromJson(*method, DescribeInStream(converted), request).ok());
}

}  // namespace
}  // namespace baton::server::etcd

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  baton::server::etcd::FuzzGateway({reinterpret_cast<const char*>(data), size});
  return 0;
}
