#pragma once

// How errors speak of lockers and of what they lock.

#include <string>

#include "txn/lock/locker.h"

namespace baton {

std::string NameOf(const Locker& locker);
std::string NameOf(const Record& record);

}  // namespace baton
