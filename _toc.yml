format: jb-book
root: notebooks/index
parts:
  - caption: The verdict
    chapters:
      - file: notebooks/summary
      - file: notebooks/scorecard
      - file: notebooks/gnan_authors
      - file: notebooks/controls
      - file: notebooks/fair_fight
      - file: notebooks/gnan_plus
      - file: book/errata
      - file: notebooks/speed
  - caption: GNAN
    chapters:
      - file: notebooks/gnan_method
      - file: notebooks/gnan_datasets
      - file: notebooks/gnan_tables
      - file: notebooks/gnan_ego
      - file: notebooks/gnan_homophily
      - file: notebooks/gnan_sparsity
      - file: notebooks/gnan_bands
      - file: notebooks/gnan_heads
      - file: notebooks/gnan_chebyshev
      - file: notebooks/gnan_special_cases
  - caption: Self-Attention Pooling
    chapters:
      - file: notebooks/pooling_text_method
      - file: notebooks/pooling_text_results
      - file: notebooks/pooling_text_layers
      - file: notebooks/pooling_graph_method
      - file: notebooks/pooling_graph_results
      - file: notebooks/pooling_graph_pagerank
  - caption: Explore
    chapters:
      - file: notebooks/explore_filter
      - file: notebooks/explore_attention
      - file: notebooks/explore_results
      - file: notebooks/workbench
  - caption: Manual
    chapters:
      - file: book/manual/source
      - file: book/manual/running
      - file: book/manual/gnan-layer
      - file: book/manual/gnan-plus
      - file: book/manual/two-hop
      - file: book/manual/text-pooling
      - file: book/manual/graph-pooling
      - file: book/manual/your-own-graph
      - file: notebooks/your_own_graph
      - file: book/manual/compare
      - file: book/manual/data
      - file: book/manual/verify
      - file: book/manual/code
      - file: book/manual/api
      - file: book/references
