#include "tests/system/cluster_processes.h"

#include <absl/strings/str_join.h>
#include <grpcpp/create_channel.h>

#include <stdexcept>
#include <utility>

#include "baton/v1/admin.grpc.pb.h"

namespace baton {
namespace {

// Nothing is forwarded, so this is what the server itself believes.
bool Leads(const std::string& name, const ServerProcess& server) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  const auto stub = v1::Admin::NewStub(
      grpc::CreateCustomChannel(server.address(), grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext context;
  context.AddMetadata("baton-route", "leader");
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(2));
  v1::ClusterResponse response;
  return stub->Cluster(&context, {}, &response).ok() && response.leader() == name;
}

}  // namespace

ClusterProcesses::ClusterProcesses(int size, std::vector<std::string> flags)
    : flags_(std::move(flags)) {
  std::vector<std::string> peers;
  for (int i = 0; i < size; ++i) {
    const std::string name(1, static_cast<char>('a' + i));
    peers.push_back(name + "=" + Add(name).address());
  }
  for (auto& [name, server] : servers_) server.Launch({"--peers", absl::StrJoin(peers, ",")});
  for (auto& [name, server] : servers_) server.AwaitStarted();
  Leader();
}

std::vector<std::string> ClusterProcesses::names() const {
  std::vector<std::string> all;
  all.reserve(servers_.size());
  for (const auto& [name, server] : servers_) all.push_back(name);
  return all;
}

std::string ClusterProcesses::addresses() const {
  return absl::StrJoin(servers_, ",", [](std::string* out, const auto& named) {
    out->append(named.second.address());
  });
}

std::string ClusterProcesses::Leader() {
  std::string leader;
  const bool is_found = Eventually([&] {
    for (const auto& [name, server] : servers_) {
      if (leader.empty() && server.is_running() && Leads(name, server)) leader = name;
    }
    return !leader.empty();
  });
  if (!is_found) throw std::runtime_error("no server leads:\n" + servers_.begin()->second.log());
  return leader;
}

std::string ClusterProcesses::Follower() {
  const std::string leader = Leader();
  for (const auto& [name, server] : servers_) {
    if (name != leader && server.is_running()) return name;
  }
  throw std::runtime_error("no follower runs");
}

ServerProcess& ClusterProcesses::Add(const std::string& name) {
  std::vector<std::string> flags = flags_;
  flags.insert(flags.end(), {"--node", name});
  return servers_.try_emplace(name, ServerProcess::Unstarted(), std::move(flags)).first->second;
}

}  // namespace baton
