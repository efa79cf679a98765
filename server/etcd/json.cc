#include "server/etcd/json.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <array>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "proto/buffers.h"
#include "proto/convert.h"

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

// Told to ignore unknown fields, as etcd does, protobuf also takes an unknown name in an enum for
// the first one. That would turn a compare of values into one of versions.
std::optional<std::string> FindUnknownName(const nlohmann::json& object,
                                           const protobuf::Descriptor& type) {
  if (!object.is_object()) return std::nullopt;
  for (const auto& [name, value] : object.items()) {
    const protobuf::FieldDescriptor* field = type.FindFieldByName(name);
    if (field == nullptr) field = type.FindFieldByCamelcaseName(name);
    if (field == nullptr) continue;
    const auto check = [field](const nlohmann::json& one) -> std::optional<std::string> {
      if (field->message_type() != nullptr) return FindUnknownName(one, *field->message_type());
      if (field->enum_type() == nullptr || !one.is_string()) return std::nullopt;
      const auto& word = one.get_ref<const std::string&>();
      if (field->enum_type()->FindValueByName(word) != nullptr) return std::nullopt;
      return fmt::format("{} is no {}", QuoteBriefly(word), field->enum_type()->name());
    };
    if (!value.is_array()) {
      if (auto unknown = check(value)) return unknown;
      continue;
    }
    for (const nlohmann::json& one : value) {
      if (auto unknown = check(one)) return unknown;
    }
  }
  return std::nullopt;
}

std::optional<std::string> ParseOrSayWhyNot(const std::string& json, protobuf::Message& message) {
  protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto parsed = protobuf::util::JsonStringToMessage(json, &message, options);
  if (!parsed.ok()) return QuoteBriefly(std::string(parsed.message()));
  const auto tree = nlohmann::json::parse(json, nullptr, false);
  if (tree.is_discarded()) return "it has a trailing comma, or text without double quotes";
  return FindUnknownName(tree, *message.GetDescriptor());  // Protobuf has limited the depth.
}

}  // namespace

const protobuf::MethodDescriptor* MethodAt(std::string_view path) {
  for (const auto& [route, method] : kRoutes) {
    if (route == path) {
      return protobuf::DescriptorPool::generated_pool()->FindMethodByName(std::string(method));
    }
  }
  return nullptr;
}

unsigned HttpStatusOf(grpc::StatusCode code) {
  // By gRPC's codes, from OK to UNAUTHENTICATED.
  static constexpr std::array<unsigned, 17> kStatuses = {
      200, 408, 500, 400, 504, 404, 409, 403, 429, 412, 409, 400, 501, 500, 503, 500, 401};
  return kStatuses.at(code);
}

std::string Describe(const grpc::Status& failure) {
  return Dump({{"error", failure.error_message()},
               {"code", failure.error_code()},
               {"message", failure.error_message()}});
}

std::string DescribeInStream(const grpc::Status& failure) {
  const nlohmann::json error = {{"grpc_code", failure.error_code()},
                                {"http_code", HttpStatusOf(failure.error_code())},
                                {"message", failure.error_message()}};
  return Dump({{"error", error}});
}

grpc::Status RequestFromJson(const MethodDescriptor& method, const std::string& json,
                             grpc::ByteBuffer& request) {
  const std::unique_ptr<protobuf::Message> message = NewMessage(method.input_type());
  // A body may come from a file, as `curl -d @FILE` sends it.
  const std::string text(absl::StripAsciiWhitespace(absl::StripPrefix(json, "\xEF\xBB\xBF")));
  if (const auto why_not = ParseOrSayWhyNot(text.empty() ? "{}" : text, *message)) {
    return {grpc::INVALID_ARGUMENT,
            fmt::format("the body is no {} in JSON: {}", message->GetTypeName(), *why_not)};
  }
  request = wire::ToBuffer(message->SerializeAsString());
  return grpc::Status::OK;
}

grpc::Status ResponseToJson(const MethodDescriptor& method, grpc::ByteBuffer& response,
                            std::string& json) {
  const std::unique_ptr<protobuf::Message> message = NewMessage(method.output_type());
  protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  if (!wire::Parse(wire::Received(response).bytes(), *message).ok() ||
      !protobuf::util::MessageToJsonString(*message, &json, options).ok()) {
    return {grpc::INTERNAL, "the response cannot be given as JSON"};
  }
  if (method.server_streaming()) json.insert(0, "{\"result\":").push_back('}');
  return grpc::Status::OK;
}

}  // namespace baton::server::etcd
