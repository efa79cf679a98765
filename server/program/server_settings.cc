#include "server/program/server_settings.h"

#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/quote.h"

namespace baton::server {
namespace {

// Connections must never take the descriptors that the log, the tier and the history need.
std::uint64_t ConnectionsThatFit() {
  constexpr std::uint64_t kOtherDescriptors = 464;
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return UINT64_MAX;
  return files.rlim_cur - std::min(kOtherDescriptors, files.rlim_cur / 4 * 3);
}

void WarnIfShut(const Config& config, const Server::Settings& settings) {
  if (settings.tokens.required() && settings.tokens.size() == 0) {
    spdlog::warn("{} gives no token, so every call is refused", Quote(config.tokens.native()));
  }
  if (const Path& file = config.tls.client_authority;
      !file.empty() && settings.certificates->client_authorities->empty()) {
    spdlog::warn("{} gives no authority, so every connection is refused", Quote(file.native()));
  }
}

}  // namespace

Result<Server::Settings> LoadSettings(const Config& config) {
  for (const std::string& warning : config.warnings) spdlog::warn("{}", warning);
  Server::Settings settings{config.limits};
  if (const std::uint64_t fit = ConnectionsThatFit(); fit < settings.limits.connections) {
    spdlog::warn("the limit on open files leaves room for only {} connections", fit);
    settings.limits.connections = fit;
  }
  if (!config.tokens.empty()) {
    Result<Tokens> tokens = Tokens::Load(config.tokens);
    BATON_TRY(tokens);
    settings.tokens = *std::move(tokens);
  }
  if (!config.tls.certificate.empty()) {
    Result<Certificates> certificates = Certificates::Load(config.tls);
    BATON_TRY(certificates);
    settings.certificates = *std::move(certificates);
  }
  if (!config.cluster_secret.empty()) {
    Result<ClusterSecrets> secrets = ClusterSecrets::Load(config.cluster_secret);
    BATON_TRY(secrets);
    settings.secrets = *std::move(secrets);
  }
  WarnIfShut(config, settings);
  return settings;
}

void ReloadAccess(const Result<Config>& refused, Config& config, Server::Settings& settings) {
  if (refused.ok()) {
    // A mistyped name must not shut everybody out.
    const auto follow = [](const Path& named, Path& used) {
      if (std::error_code unknown; std::filesystem::exists(named, unknown)) used = named;
    };
    follow(refused->tokens, config.tokens);
    follow(refused->tls.client_authority, config.tls.client_authority);
  }
  if (!config.tokens.empty()) settings.tokens = Tokens::LoadValidEntries(config.tokens);
  if (const Path& file = config.tls.client_authority; !file.empty()) {
    settings.certificates->client_authorities = ClientAuthorities::LoadValidEntries(file);
  }
  WarnIfShut(config, settings);
}

Result<Config> ReadConfigAgain(const Config& first) {
  std::variant<Config, Exit> read = ReadConfig(first.arguments);
  if (const Exit* const exit = std::get_if<Exit>(&read)) {
    return Status(Code::kInvalidArgument, exit->text.substr(0, exit->text.find('\n')));
  }
  auto& next = std::get<Config>(read);
  // A file that is half written must not open the server to everybody.
  for (const auto& [name, before, after] :
       {std::tuple("tokens", first.tokens, next.tokens),
        {"cluster-secret", first.cluster_secret, next.cluster_secret},
        {"tls-cert", first.tls.certificate, next.tls.certificate},
        {"tls-client-ca", first.tls.client_authority, next.tls.client_authority}}) {
    if (before.empty() == after.empty()) continue;
    return Error(Code::kInvalidArgument, "turning {} on or off takes a restart", name);
  }
  for (const auto& [name, value] : next.fixed) {
    if (value != first.fixed.at(name)) spdlog::warn("the change to {} takes a restart", name);
  }
  return std::move(next);
}

}  // namespace baton::server
