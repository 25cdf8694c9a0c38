(package_declaration [(identifier) (scoped_identifier)] @package)

(class_declaration name: (_) @name) @class.class
(interface_declaration name: (_) @name) @class.interface
(enum_declaration name: (_) @name) @class.enum
(record_declaration name: (_) @name) @class.record
(annotation_type_declaration name: (_) @name) @class.annotation

(superclass (_) @extends)
(extends_interfaces (type_list (_) @extends))
(super_interfaces (type_list (_) @implements))

(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(annotation_type_element_declaration name: (_) @name) @function

(object_creation_expression (class_body) @local)
(enum_constant body: (_) @local)

(import_declaration) @import
