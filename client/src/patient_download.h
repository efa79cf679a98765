#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "client/src/download.h"

namespace baton::client {

// As Download::Prepare, but in a cluster or with a timeout it waits for the connection to find its
// server, and starts again if that is lost before the first message.
std::shared_ptr<Download> PrepareDownload(Connection& connection, std::string method,
                                          std::string_view request, const std::stop_token& stop);

}  // namespace baton::client
