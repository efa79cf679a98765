#pragma once

#include <vector>

#include "server/worker.h"
#include "txn/figure.h"

namespace baton::server {

// The front end's, and then the database's once it is open. Any thread.
std::vector<Figure> AllFigures(const Workers& workers);

// Of all workers together. Any thread.
RequestStats::Totals RequestTotals(const Workers& workers);

}  // namespace baton::server
