#pragma once

#include <string>

#include "server/worker.h"

namespace baton::server {

// In Prometheus's text format. No label comes from a client, so none shows a key or grows without
// bound. Any thread.
std::string RenderMetrics(const Workers& workers);

}  // namespace baton::server
