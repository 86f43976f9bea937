#include "tar/tar_output.hpp"

#include "base/entry_path.hpp"
#include "tar/pax_header.hpp"

namespace sf {
namespace {

constexpr uint64_t end_of_archive = 2 * tar_block;

}  // namespace

void OneTar::finish() {
  output_.write_zeros(end_of_archive);
}

NumberedNames::NumberedNames(std::string_view pattern) {
  int numbers = 0;
  for (std::string_view rest = pattern; !rest.empty();) {
    std::string& text = numbers == 0 ? before_ : after_;
    if (rest.front() != '%' || rest.starts_with("%%")) {
      text += rest.front();
      rest.remove_prefix(rest.front() == '%' ? 2 : 1);
      continue;
    }
    const size_t letter = rest.find('d');
    constexpr size_t widest = 20;
    const bool is_number =
        letter == 1 || (letter != std::string_view::npos && rest[1] == '0' &&
                        parse_number(rest.substr(1, letter - 1), width_) && width_ <= widest);
    numbers += is_number ? 1 : 2;
    rest.remove_prefix(is_number ? letter + 1 : rest.size());
  }
  if (numbers != 1) throw UsageError{"\"", pattern, "\" needs one place for the number, as %d or %06d"};
}

std::string NumberedNames::operator()(uint64_t number) const {
  const std::string digits = concat(number);
  return concat(before_, std::string(width_ - std::min(width_, digits.size()), '0'), digits, after_);
}

Output& SplitTars::room_for(uint64_t bytes) {
  if (output_ && size_ + bytes + end_of_archive > size_limit_) close();
  if (!output_) open_next();
  size_ += bytes;
  return *output_;
}

void SplitTars::open_next() {
  const std::string name = names_(count_);
  if (store_.owns(name)) throw Error{name, ": belongs to the store"};
  if (const auto status = status_if_exists(name); status && !S_ISREG(status->st_mode))
    throw Error{name, ": is in the way, and is not a file"};
  const std::string prefix = join_path(directory_of(name), ".sftools-");
  if (count_ == 0) remove_abandoned(prefix);
  try {
    file_.emplace(Disk::real(), prefix, std::nullopt);
  } catch (const IoError& error) {
    throw IoError{"create", name, error.code};
  }
  output_.emplace(File::duplicate(file_->file().descriptor(), name));
  size_ = 0;
}

void SplitTars::close() {
  const std::string name = names_(count_++);
  output_->write_zeros(end_of_archive);
  output_->flush();
  output_.reset();
  Disk::real().sync(file_->file());
  Disk::real().rename(file_->path(), name);
  file_->keep(name);
  Disk::real().sync_directory(directory_of(name));
}

void SplitTars::finish() {
  // An empty archive must not take the place of a good one.
  if (!output_) return observer_.note("there is no sample, so no archive is written");
  close();
  if (status_if_exists(names_(count_)))
    observer_.note(concat(names_(count_), ": is not from this run, which wrote ", counted(count_, "file")));
}

}  // namespace sf
