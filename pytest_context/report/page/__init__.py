"""The parts of the HTML page, which `report/html.py` puts together.

1. `no_text` takes quotations out of a result, for `context_store_text = false`.
2. The templates lay out the index and each test's figures, and `curve_chart` places a curve.
3. `packing` decides what fits under the page's size limit, and stores each text once.
4. In the browser, `index.js` chooses a test, `trials.js` a trial, and `explorer.js` a turn and a
   block, which `treemap.js` draws. They put text into the page only as text, never as markup.
"""
