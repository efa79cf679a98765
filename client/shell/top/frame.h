#pragma once

#include <cstddef>
#include <string>

#include "client/shell/top/interval.h"

namespace baton::shell {

// An interval as lines of text: its figures, and then as much of each list as `rows` leaves room
// for. A key is the last cell of its line, so that cutting lines short loses nothing else.
std::string Frame(const Interval& interval, std::size_t rows = 40);

}  // namespace baton::shell
