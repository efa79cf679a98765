baton_pytest(etcd)
