#include "read/selection.hpp"

namespace sf {

void visit_selection(const Version& version, const Selection& selection, bool descend, WorkerPool& pool,
                     const SelectionVisitor& visitor) {
  if (selection.operands.empty() && selection.list == nullptr)
    return version.scan_tree(root_entry(), Detail::all, visitor.found);
  PathResolver resolver{version, pool, [&](PathResolver::Answer& answer) {
                          if (!answer.entry) {
                            visitor.missing(answer.given, answer.error());
                          } else if (descend) {
                            version.scan_tree(*answer.entry, Detail::all, visitor.found);
                          } else {
                            visitor.found(*answer.entry);
                          }
                        }};
  for (const std::string& operand : selection.operands) resolver.add(operand);
  resolver.drain();
  if (selection.list == nullptr) return;
  descend = false;
  for (;;) {
    // A writer that is merely slower than this reader should not cost it its read-ahead.
    constexpr int patience_milliseconds = 20;
    if (visitor.idle && !selection.list->lines().ready(patience_milliseconds)) {
      resolver.drain();
      visitor.idle();
    }
    std::optional<std::string> path = selection.list->next();
    if (!path) return resolver.drain();
    resolver.add(std::move(*path));
  }
}

}  // namespace sf
