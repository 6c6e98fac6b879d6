"""From a design file's keys to the parts of a design. Each adds what it finds to `Problems`."""
