#include "read/selection.hpp"

namespace sf {

void visit_selection(const Version& version, const Selection& selection, bool descend, WorkerPool& pool,
                     const SelectionVisitor& visitor) {
  const Version::Visit found = selection.filter == nullptr ? visitor.found : [&](Entry& entry) {
    if (selection.filter->accepts(entry)) visitor.found(entry);
  };
  if (selection.operands.empty() && selection.list == nullptr)
    return version.scan_tree(root_entry(), Detail::all, found);
  PathResolver resolver{version, pool, [&](PathResolver::Answer& answer) {
                          if (!answer.entry) {
                            visitor.missing(answer.given, answer.error());
                          } else if (descend) {
                            version.scan_tree(*answer.entry, Detail::all, found);
                          } else {
                            found(*answer.entry);
                          }
                        }};
  for (const std::string& operand : selection.operands) resolver.add(operand);
  resolver.drain();
  if (selection.list == nullptr) return;
  descend = false;
  const size_t longest_round = visitor.shortcut ? 4096 : 1;
  std::vector<std::string> round;
  const auto pass_on = [&] {
    if (round.empty() || !visitor.shortcut || !visitor.shortcut(round, [&] { resolver.drain(); })) {
      for (std::string& path : round) resolver.add(std::move(path));
    }
    round.clear();
  };
  for (;;) {
    // A writer that is merely slower than this reader should not cost it its read-ahead.
    constexpr int patience_milliseconds = 20;
    if (visitor.idle && !selection.list->lines().ready(patience_milliseconds)) {
      pass_on();
      resolver.drain();
      visitor.idle();
    }
    std::optional<std::string> path = selection.list->next();
    if (!path) break;
    round.push_back(std::move(*path));
    if (round.size() == longest_round) pass_on();
  }
  pass_on();
  resolver.drain();
}

}  // namespace sf
