#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "client/src/download.h"

namespace baton::client {

// As Download::Prepare, but in a cluster it waits for the connection to find its node, and starts
// again on another if that is lost before the first message.
std::shared_ptr<Download> PrepareDownload(Connection& connection, std::string method,
                                          std::string_view request, const std::stop_token& stop);

}  // namespace baton::client
