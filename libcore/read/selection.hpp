#pragma once

#include "io/line_reader.hpp"
#include "read/path_resolver.hpp"
#include "tree/filter.hpp"

namespace sf {

/// The entries that a user asked for. With neither operands nor a list, that is everything.
struct Selection {
  std::vector<std::string> operands;
  /// Its directories are never descended into.
  PathList* list = nullptr;
  /// If set, only what it accepts.
  const EntryFilter* filter = nullptr;
};

struct SelectionVisitor {
  std::function<void(Entry&)> found;
  std::function<void(const std::string& given, const std::exception_ptr&)> missing;
  /// Called, once all before has been visited, if the list's writer has nothing more to say yet.
  std::function<void()> idle;
  /// If set, it is offered listed paths by the thousand, and returns whether it has dealt with them all.
  /// Before it does, it must call `catch_up`, which visits all earlier ones.
  std::function<bool(const std::vector<std::string>& paths, const std::function<void()>& catch_up)> shortcut;
};

/// Visits in the order asked. With `descend`, an operand that is a directory stands for its whole tree.
void visit_selection(const Version& version, const Selection& selection, bool descend, WorkerPool& pool,
                     const SelectionVisitor& visitor);

}  // namespace sf
