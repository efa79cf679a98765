#pragma once

inline constexpr int kExitFailed = 1;
