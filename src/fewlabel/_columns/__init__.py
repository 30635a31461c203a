"""From typed columns to a numeric matrix that remembers where its columns came from."""
