baton_pytest(docs)
