#pragma once

// Keys as the text of an export. RowReader reads back every byte and lifetime. Only JSON Lines
// has a place for a delay.

#include <string>

#include "baton/types.h"
#include "client/shell/formats/format.h"

namespace baton::shell {

// What comes before the first row.
std::string FileHeader(Format format);

void AppendRow(Format format, const Item& item, std::string& out);

}  // namespace baton::shell
