#pragma once

// The flags and variables that mean the same to all of our programs that connect to a server.

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <string>

#include "baton/client.h"

namespace baton::client {

// To be called before any thread starts. `security` must last until `app` has parsed.
inline void AddSecurityFlags(CLI::App& app, Security& security) {
  const std::string group = "Security";
  // Or `--tls-ca "$UNSET"` would quietly mean no TLS.
  const CLI::Validator filled(
      [](const std::string& text) { return text.empty() ? "it cannot be empty" : ""; }, "");
  const auto add = [&](const char* flag, const char* kind, const char* variable, std::string& into,
                       const char* help) {
    app.add_option(flag, into, help)
        ->type_name(kind)
        ->envname(variable)
        ->check(filled)
        ->group(group);
  };
  app.add_flag("--tls", security.tls, "Use TLS, as the next four flags imply")
      ->envname("BATON_TLS")
      ->group(group);
  add("--tls-ca", "FILE", "BATON_TLS_CA", security.ca_file,
      "Trust these authorities, and not the system's");
  add("--client-cert", "FILE", "BATON_CLIENT_CERT", security.cert_file,
      "The certificate for a server that asks for one");
  add("--client-key", "FILE", "BATON_CLIENT_KEY", security.key_file, "That certificate's key");
  add("--tls-server-name", "NAME", "BATON_TLS_SERVER_NAME", security.server_name,
      "The name in the server's certificate, if not the address's");
  add("--token-file", "FILE", "BATON_TOKEN_FILE", security.token_file,
      "Holds the token. Without it, BATON_TOKEN may");

  // No flag takes the token itself, since every user of a machine can read a command line.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): see above.
  if (const char* const token = std::getenv("BATON_TOKEN")) security.token = token;
}

}  // namespace baton::client
