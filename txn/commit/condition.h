#pragma once

#include <optional>
#include <string_view>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/common/entry_view.h"

namespace baton {

// Tests one key. Fails only if the condition wants a counter, and the value is none.
Result<bool> Holds(const Condition& condition, std::string_view key,
                   const std::optional<EntryView>& entry);

}  // namespace baton
