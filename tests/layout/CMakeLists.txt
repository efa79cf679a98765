baton_pytest(layout)
