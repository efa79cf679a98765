#pragma once

#include <string>

#include "server/monitoring/figures.h"

namespace baton::server {

// The body of /metrics, in Prometheus's text format. No label comes from a client, so none shows a
// key or grows without bound. Any thread.
std::string RenderMetrics(const FigureSources& sources);

}  // namespace baton::server
