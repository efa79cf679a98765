#pragma once

// The lines that `dump` prints. Each is valid UTF-8, whatever the data.

#include <string>

#include "storage/versions/row.h"

namespace baton {

// As text, a commit has a line, and each of its changes an indented one.
std::string DescribeCommit(const Row& first_change);
std::string DescribeChange(const Row& change);

// As JSON, each change to a user's key is an object like those of the shell's `history`.
std::string ChangeAsJson(const Row& change);
std::string NoteAsJson(const std::string& name, const std::string& text);

}  // namespace baton
