#include "pages/journal.hpp"

#include "input.hpp"

void sf::fuzz::take(std::string_view input) {
  const std::optional<Journal> journal = Journal::read_from(file_of(input));
  if (!journal) return;
  std::string page(journal->page_size(), '\0');
  for (const auto& [number, offset] : journal->pages())
    require(journal->read(number, page.data()) && page == input.substr(offset, page.size()));
}
