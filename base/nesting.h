#pragma once

#include "base/error.h"
#include "baton/one_shot.h"

namespace baton {

// The library, the decoder and the engine each check this, since each of them recurses.
inline Status NestedTooDeeply() {
  return Error(Code::kTooLarge, "a one-shot exceeds the limit of {} levels of nesting",
               OneShot::kDepthMax);
}

}  // namespace baton
