baton_pytest(python)
