#include "failure_list.hpp"

#include <fcntl.h>

#include "base/quoting.hpp"
#include "io/output.hpp"
#include "io/tree_walker.hpp"

namespace sf {

FailureList::FailureList(const std::string& path, std::string_view directory, bool nul_separated)
    : file_{File::open(path, O_WRONLY | O_CREAT)},
      base_{without_leading_dots(directory)},
      nul_separated_{nul_separated},
      is_regular_{S_ISREG(file_.status().st_mode)} {
  if (!base_.empty()) base_.erase(base_.find_last_not_of('/') + 1) += '/';
}

void FailureList::add(std::string_view path) {
  if (const std::string_view plain = without_leading_dots(path); !base_.empty() && plain.starts_with(base_)) {
    const size_t start = plain.find_first_not_of('/', base_.size());
    if (start != std::string_view::npos) path = plain.substr(start);
  }
  const std::string line = nul_separated_
                               ? concat(path, '\0')
                               : concat(needs_quoting(path) ? c_quote(path) : std::string{path}, '\n');
  is_regular_ ? lines_.add_record(line) : file_.write(line);
}

void FailureList::finish() {
  if (!is_regular_) return;
  if (file_.size() > 0) file_.truncate(0);
  Output output{std::move(file_)};
  for (SpillBuffer::RecordReader reader = lines_.records(); const auto line = reader.next();)
    output.write(*line);
  output.flush();
}

}  // namespace sf
