#include "server/rpc/trusted_peers.h"

#include <grpc/grpc_security_constants.h>

#include <future>
#include <map>
#include <set>
#include <utility>

#include "server/rpc/call.h"

namespace baton::server {
namespace {

// A fleet often shares one certificate, which then needs only one check.
using PeersByChain = std::map<std::string, std::vector<std::string>>;

std::string ChainOf(const Call& call) {
  std::string chain;
  const auto shown = call.context.auth_context();
  if (shown == nullptr) return chain;  // From the JSON gateway, within this process.
  for (const char* const part :
       {GRPC_X509_PEM_CERT_PROPERTY_NAME, GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME}) {
    for (const grpc::string_ref& pem : shown->FindPropertyValues(part)) {
      chain.append(pem.data(), pem.size());
    }
  }
  return chain;
}

Detached CollectChains(Worker& worker, PeersByChain& found, std::promise<void> done) {
  co_await worker.Enter();
  std::set<std::string_view> seen;
  for (const CallContext& call : worker.admitted) {
    if (!seen.insert(call.peer()).second) continue;
    found[ChainOf(dynamic_cast<const Call&>(call))].push_back(call.peer());
  }
  done.set_value();
}

}  // namespace

std::vector<std::string> TrustedPeers(const Workers& workers,
                                      const ClientAuthorities& authorities) {
  PeersByChain found;
  for (const std::unique_ptr<Worker>& worker : workers) {
    std::promise<void> done;
    const std::future<void> collected = done.get_future();
    CollectChains(*worker, found, std::move(done));
    collected.wait();
  }
  std::vector<std::string> trusted;
  for (const auto& [chain, peers] : found) {
    if (authorities.Accepts(chain)) trusted.insert(trusted.end(), peers.begin(), peers.end());
  }
  return trusted;
}

}  // namespace baton::server
