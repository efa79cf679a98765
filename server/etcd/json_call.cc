#include "server/etcd/json_call.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "proto/buffers.h"

namespace baton::server::etcd {
namespace {

namespace protobuf = google::protobuf;

constexpr auto kRoutes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"/v3/kv/range", "etcdserverpb.KV.Range"},
    {"/v3/kv/put", "etcdserverpb.KV.Put"},
    {"/v3/kv/deleterange", "etcdserverpb.KV.DeleteRange"},
    {"/v3/kv/txn", "etcdserverpb.KV.Txn"},
    {"/v3/kv/compaction", "etcdserverpb.KV.Compact"},
    {"/v3/watch", "etcdserverpb.Watch.Watch"},
    {"/v3/lease/grant", "etcdserverpb.Lease.LeaseGrant"},
    {"/v3/lease/keepalive", "etcdserverpb.Lease.LeaseKeepAlive"},
    {"/v3/lease/revoke", "etcdserverpb.Lease.LeaseRevoke"},
    {"/v3/kv/lease/revoke", "etcdserverpb.Lease.LeaseRevoke"},
    {"/v3/lease/timetolive", "etcdserverpb.Lease.LeaseTimeToLive"},
    {"/v3/kv/lease/timetolive", "etcdserverpb.Lease.LeaseTimeToLive"},
    {"/v3/lease/leases", "etcdserverpb.Lease.LeaseLeases"},
    {"/v3/kv/lease/leases", "etcdserverpb.Lease.LeaseLeases"},
    {"/v3/cluster/member/list", "etcdserverpb.Cluster.MemberList"},
    {"/v3/maintenance/alarm", "etcdserverpb.Maintenance.Alarm"},
    {"/v3/maintenance/status", "etcdserverpb.Maintenance.Status"},
    {"/v3/maintenance/defragment", "etcdserverpb.Maintenance.Defragment"},
    {"/v3/maintenance/transfer-leadership", "etcdserverpb.Maintenance.MoveLeader"},
    {"/v3/auth/authenticate", "etcdserverpb.Auth.Authenticate"},
    {"/v3/lock/lock", "v3lockpb.Lock.Lock"},
    {"/v3/lock/unlock", "v3lockpb.Lock.Unlock"},
    {"/v3/election/campaign", "v3electionpb.Election.Campaign"},
    {"/v3/election/proclaim", "v3electionpb.Election.Proclaim"},
    {"/v3/election/leader", "v3electionpb.Election.Leader"},
    {"/v3/election/observe", "v3electionpb.Election.Observe"},
    {"/v3/election/resign", "v3electionpb.Election.Resign"},
});

std::unique_ptr<protobuf::Message> NewMessage(const protobuf::Descriptor* type) {
  return std::unique_ptr<protobuf::Message>(
      protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
}

std::string Dump(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

const protobuf::MethodDescriptor* JsonCall::Find(std::string_view path) {
  for (const auto& [route, method] : kRoutes) {
    if (route == path)
      return protobuf::DescriptorPool::generated_pool()->FindMethodByName(std::string(method));
  }
  return nullptr;
}

unsigned JsonCall::HttpStatusOf(grpc::StatusCode code) {
  // By gRPC's codes, from OK to UNAUTHENTICATED.
  static constexpr std::array<unsigned, 17> kStatuses = {
      200, 408, 500, 400, 504, 404, 409, 403, 429, 412, 409, 400, 501, 500, 503, 500, 401};
  return kStatuses.at(code);
}

std::string JsonCall::Describe(const grpc::Status& failure) {
  return Dump({{"error", failure.error_message()},
               {"code", failure.error_code()},
               {"message", failure.error_message()}});
}

std::string JsonCall::DescribeInStream(const grpc::Status& failure) {
  const nlohmann::json error = {{"grpc_code", failure.error_code()},
                                {"http_code", HttpStatusOf(failure.error_code())},
                                {"message", failure.error_message()}};
  return Dump({{"error", error}});
}

void JsonCall::AddHeader(const std::string& name, std::string_view value) {
  std::string printable(value);  // gRPC aborts the process on anything else.
  std::ranges::replace_if(
      printable, [](unsigned char c) { return !absl::ascii_isprint(c); }, '?');
  if (!printable.empty()) context_.AddMetadata(name, printable);
}

Task<grpc::Status> JsonCall::Start(const std::shared_ptr<grpc::Channel>& channel,
                                   std::string json) {
  const std::unique_ptr<protobuf::Message> request = NewMessage(method_.input_type());
  // A body may come from a file, as `curl -d @FILE` sends it.
  const absl::string_view text =
      absl::StripAsciiWhitespace(absl::StripPrefix(json, "\xEF\xBB\xBF"));
  protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto parsed = protobuf::util::JsonStringToMessage(text.empty() ? "{}" : std::string(text),
                                                          request.get(), options);
  if (!parsed.ok()) {
    co_return grpc::Status(grpc::INVALID_ARGUMENT,
                           fmt::format("the body is no {} in JSON: {}", request->GetTypeName(),
                                       QuoteBriefly(std::string(parsed.message()))));
  }
  const grpc::ByteBuffer buffer = wire::ToBuffer(request->SerializeAsString());

  co_await worker_.Enter();
  stream_ = grpc::GenericStub(channel).PrepareCall(
      &context_, "/" + method_.service()->full_name() + "/" + method_.name(), worker_.queue());
  stream_->StartCall(step_.tag());
  co_await step_.Wait();
  stream_->WriteLast(buffer, {}, step_.tag());
  co_await step_.Wait();
  co_await home_.Enter();
  co_return grpc::Status::OK;
}

Task<std::optional<std::string>> JsonCall::Next() {
  grpc::ByteBuffer buffer;
  co_await worker_.Enter();
  stream_->Read(&buffer, step_.tag());
  const bool has_more = co_await step_.Wait();
  co_await home_.Enter();
  if (!has_more) co_return std::nullopt;

  const wire::Received received(buffer);
  const std::unique_ptr<protobuf::Message> response = NewMessage(method_.output_type());
  protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string json;
  if (!response->ParseFromArray(received.bytes().data(),
                                static_cast<int>(received.bytes().size())) ||
      !protobuf::util::MessageToJsonString(*response, &json, options).ok()) {
    Cancel();
    co_return std::nullopt;
  }
  co_return is_stream() ? "{\"result\":" + json + "}" : json;
}

Task<grpc::Status> JsonCall::Finish() {
  grpc::Status status;
  co_await worker_.Enter();
  stream_->Finish(&status, step_.tag());
  co_await step_.Wait();
  co_await home_.Enter();
  co_return status;
}

}  // namespace baton::server::etcd
